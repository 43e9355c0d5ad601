"""Recognizes actions in video by their recurrence plots."""
