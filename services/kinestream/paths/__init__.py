"""The mathematics of paths that services share."""
