"""A package, so that its broker stops when these are done."""
