"""The matcher recognizes actions in video, from recurrence plots and descriptors of local motion.

A frame passes through these modules in turn:

1. `frame_features` crops it to the actor (`motion_roi`) and describes it (`flow_histograms` or `interest_points`).
2. `feature_sequence` finds the spans of frames that hold movement.
3. `codebook` turns a span into one vector, from its `recurrence` plots and its `cuboids`.
4. `model` scores that vector against each action.
5. In a live stream, `spotting` chooses the spans to score, and which of them become events.

`training` fits the model to the library's clips, and `model_file` keeps it on disk.
"""
