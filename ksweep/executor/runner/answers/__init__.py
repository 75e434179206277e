"""What a written answer means, and when two mean the same."""
