"""Labels each step of a path with a SECoS network."""
