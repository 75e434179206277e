"""Sandboxes, and the runner that lives inside them."""
