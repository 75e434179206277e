"""The cases of `tests` tasks: split from the program where that is exact, or else run with it."""
