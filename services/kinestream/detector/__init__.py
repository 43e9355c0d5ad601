"""Finds the salient object in a picture, and names its shape and color."""
