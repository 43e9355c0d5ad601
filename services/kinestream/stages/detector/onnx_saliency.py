"""Saliency from a model that the user supplies as an ONNX file, such as U²-Net."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from kinestream.arrays import Float32Array, ImageArray
from kinestream.errors import InputError
from kinestream.stages.detector.onnx_sessions import imagenet_normalized, open_session


@dataclass(frozen=True)
class OnnxSaliencyTuning:
    default_side: int = 320  # The width and the height of the input, for a model that accepts any size.
    gain: float = 3.0  # The map is multiplied by this, so that a model trained for saliency outweighs the CRF's colors.


TUNING = OnnxSaliencyTuning()


class OnnxSaliency:
    """Runs a model whose one input is a (1, 3, height, width) RGB picture with ImageNet's normalization.

    The model's first output must be a single map, either of probabilities or of logits.
    """

    def __init__(self, file: Path, provider: str) -> None:
        self.name = file.name
        try:
            self._session = open_session(file, provider)
            (self._input,) = self._session.get_inputs()
            sizes = (size if isinstance(size, int) else TUNING.default_side for size in self._input.shape)
            _, _, self._height, self._width = sizes
            self(np.zeros((8, 8, 3), np.uint8))  # An unsuitable model should fail now, and not on a live frame.
        except Exception as error:  # onnxruntime's errors have no narrower base class.
            raise InputError(
                f"{file} is no saliency model that takes (1, 3, height, width) floats and gives one map: {error}"
            ) from error

    def __call__(self, picture: ImageArray) -> Float32Array | None:
        pixels = imagenet_normalized(picture, self._width, self._height).transpose(2, 0, 1)[None]
        output = np.nan_to_num(self._session.run(None, {self._input.name: pixels})[0])
        saliency = output.reshape(output.shape[-2:]).astype(np.float32)
        if saliency.min() < 0 or saliency.max() > 1:
            saliency = expit(saliency)
        return np.asarray(TUNING.gain * (2 * saliency - 1), np.float32) if saliency.max() > 0.5 else None
