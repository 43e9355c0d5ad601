"""The detector finds the salient object in a camera's frames, and names its shape and its color.

`dssd.py` does that for one picture. `stage.py` runs it on a stream: `motion_gate.py` chooses the frames that are worth
the cost, and `debounce.py` decides when a result becomes an event.
"""

import os

# onnxruntime would send telemetry as it starts, before its API can be called to switch that off.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
