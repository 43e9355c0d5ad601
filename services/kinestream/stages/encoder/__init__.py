"""Finds candidate gestures in uncut streams and codes them as spikes."""
