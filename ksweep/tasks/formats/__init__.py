"""One reader for each format of task file."""
