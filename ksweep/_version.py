"""The version, in a module of its own so that any part can import it."""

__version__ = "0.1.0"
