"""The mathematics of trajectories that services share.

Most of it works on a *trace*: an array (points, 1 + axes) that has a pen-down flag and then the coordinates.
"""
