"""Starting Ray nodes, and joining a cluster of them."""
