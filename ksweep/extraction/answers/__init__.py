"""Finding the answer that a worked reply ends on. The expected answer plays no part."""
