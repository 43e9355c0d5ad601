"""Follows the object in a hand."""
