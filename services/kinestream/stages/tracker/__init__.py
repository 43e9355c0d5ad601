"""The tracker follows an object that is waved in front of a camera, and publishes its path as a trajectory.

`manager.py` runs a track's life cycle. `motion_proposals.py` suggests regions that may be a moving object,
`initiation.py` verifies one and starts a track on it, and `track.py` updates that track from frame to frame.

Lengths and areas in this package are in the pixels of a `WorkingFrame`, with y pointing down.
"""
