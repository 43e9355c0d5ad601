"""Turns a recognizer's scores into events. It knows labels, scores and times, and nothing of paths or video.

A recognizer only scores stretches of its stream. Three steps follow:

1. Thresholding. `Decider.matches` ranks the labels and says whether the best is accepted. If so it is a `Detection`.
2. Suppression. One movement gives many overlapping detections, and one of them is kept. `nms.py` does that greedily,
   with little delay. `scheduling.py` chooses the best set instead, for movements that go on for an unknown time.
3. Publishing. `Decider.publish` applies each label's cool-down and builds the `Recognition`.
"""
