"""Saliency from a user's ONNX model, such as U²-Net."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from kinestream.arrays import Float32Array, ImageArray
from kinestream.errors import InputError
from kinestream.stages.detector.networks import open_network, standardized

FREE_SIDE = 320  # for a model that takes any size
CONFIDENCE = 3.0  # it was trained for this, so its word counts for more than an outline's colors


class OwnModel:
    """It takes one standardized RGB picture, (1, 3, height, width). Its first output is a map, of 0..1 or logits."""

    def __init__(self, file: Path, provider: str) -> None:
        self.name = file.name
        try:
            self._network = open_network(file, provider)
            (self._input,) = self._network.get_inputs()
            _, _, self._height, self._width = (n if isinstance(n, int) else FREE_SIDE for n in self._input.shape)
            self(np.zeros((8, 8, 3), np.uint8))
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise InputError(
                f"{file} is no saliency model that takes (1, 3, height, width) floats and gives one map: {error}"
            ) from error

    def __call__(self, picture: ImageArray) -> Float32Array | None:
        pixels = standardized(picture, self._width, self._height).transpose(2, 0, 1)[None]
        output = np.nan_to_num(self._network.run(None, {self._input.name: pixels})[0])
        saliency = output.reshape(output.shape[-2:]).astype(np.float32)
        if saliency.min() < 0 or saliency.max() > 1:
            saliency = expit(saliency)
        return np.asarray(CONFIDENCE * (2 * saliency - 1), np.float32) if saliency.max() > 0.5 else None
