"""Runs stages as Faust apps, and talks to the broker."""
