"""The run folder: all the state of a sweep."""
