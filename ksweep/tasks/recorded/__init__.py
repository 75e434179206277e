"""Recorded samples, and one reader for each tool's way of saving them."""
