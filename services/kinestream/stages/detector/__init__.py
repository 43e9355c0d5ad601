"""Finds the salient object in a picture, and names its shape and color."""

import os

# onnxruntime would report to its makers as it starts, before it can be asked not to.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
