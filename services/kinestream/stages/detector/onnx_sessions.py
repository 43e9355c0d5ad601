"""Opens onnxruntime sessions and prepares their input, both for DINOv2 and for a user's own saliency model."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from kinestream.arrays import Float32Array, ImageArray
from kinestream.errors import InputError
from kinestream.vision.resizing import resized

CPU = "cpu"  # The short name of the default execution provider.
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)  # The mean of R, G and B in ImageNet.
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)  # Their standard deviations.


def provider_named(name: str) -> str:
    """Checks that an execution provider is installed, and returns its short name: "cuda" for CUDAExecutionProvider."""
    if (short := _short_name(name)) not in (offered := _providers()):
        raise InputError(
            f"this onnxruntime has no provider {name!r}, only {', '.join(offered)}; "
            "for cuda, install onnxruntime-gpu in its place"
        )
    return short


def open_session(model: bytes | Path, provider: str) -> Any:
    """Loads a model on the provider with that short name. It raises rather than fall back to another provider."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # A service is scaled by adding replicas, not threads.
    options.log_severity_level = 4  # Errors are raised, so logging them too would report them twice.
    session = onnxruntime.InferenceSession(model, options, [_providers()[provider]], enable_fallback=False)
    if _providers()[provider] not in session.get_providers():
        raise InputError(f"the provider {provider} did not start; check its drivers and libraries")
    return session


def imagenet_normalized(picture: ImageArray, width: int, height: int) -> Float32Array:
    """(height, width, 3): the picture resized, and normalized as networks that were trained on ImageNet expect."""
    levels = resized(picture, width, height).astype(np.float32) / np.float32(255)
    return np.asarray((levels - IMAGENET_MEAN) / IMAGENET_STD, np.float32)


def _providers() -> dict[str, str]:
    """The full name of each installed provider, by its short name."""
    return {_short_name(name): name for name in onnxruntime.get_available_providers()}


def _short_name(name: str) -> str:
    return name.lower().removesuffix("executionprovider")
