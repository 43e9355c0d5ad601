"""What every saliency network needs from onnxruntime."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from kinestream.arrays import Float32Array, ImageArray
from kinestream.errors import InputError
from kinestream.vision.resizing import resized

CPU = "cpu"
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)


def provider_named(name: str) -> str:
    """Ours for an execution provider: onnxruntime's in lower case, without its ending."""
    if (short := _short(name)) not in (offered := _providers()):
        raise InputError(
            f"this onnxruntime has no provider {name!r}, only {', '.join(offered)}; "
            "for cuda, install onnxruntime-gpu in its place"
        )
    return short


def open_network(model: bytes | Path, provider: str) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a service scales by replicas
    options.log_severity_level = 4  # a fault is raised, and said once
    network = onnxruntime.InferenceSession(model, options, [_providers()[provider]], enable_fallback=False)
    if _providers()[provider] not in network.get_providers():
        raise InputError(f"the provider {provider} did not start; check its drivers and libraries")
    return network


def standardized(picture: ImageArray, width: int, height: int) -> Float32Array:
    """(height, width, 3), as networks that were trained on ImageNet expect."""
    levels = resized(picture, width, height).astype(np.float32) / np.float32(255)
    return np.asarray((levels - IMAGENET_MEAN) / IMAGENET_SPREAD, np.float32)


def _providers() -> dict[str, str]:
    return {_short(name): name for name in onnxruntime.get_available_providers()}


def _short(name: str) -> str:
    return name.lower().removesuffix("executionprovider")
