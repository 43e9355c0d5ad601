"""The interface of a saliency method, and the choice among the three that exist.

A saliency method maps how much each part of a picture stands out. It is the one step of DSSD that can be replaced.
"""

import logging
from functools import cache
from pathlib import Path
from typing import Protocol

from kinestream.arrays import Float32Array, ImageArray
from kinestream.errors import InputError
from kinestream.stages.detector.contrast import ContrastSaliency

log = logging.getLogger(__name__)


class Saliency(Protocol):
    @property
    def name(self) -> str:
        """The name that an event gives as its `method`."""

    def __call__(self, picture: ImageArray) -> Float32Array | None:
        """The saliency map of an RGB picture, or None if nothing stands out.

        The map may have any size. It is about 1 on the object, about −1 on the background, and 0 where it is uncertain.
        """


@cache
def saliency_named(name: str, provider: str) -> Saliency:
    """The method for "dinov2", "contrast" or the path of an ONNX file.

    The result is cached, so a process loads each model only once, and does not repeat a download that failed.
    """
    if name == ContrastSaliency.name:
        return ContrastSaliency()

    # These load onnxruntime, which the contrast method does not need.
    from kinestream.stages.detector import dinov2
    from kinestream.stages.detector.onnx_saliency import OnnxSaliency
    from kinestream.stages.detector.onnx_sessions import provider_named

    provider = provider_named(provider)
    if name != dinov2.Dinov2Saliency.name:
        if not (file := Path(name).expanduser()).is_file():
            raise InputError(f"saliency is dinov2, contrast or an ONNX file, and there is no file {name}")
        return OnnxSaliency(file, provider)
    try:
        weights = dinov2.published_weights()
    except Exception as error:  # The hub's client raises HTTP errors, disk errors and errors of its own.
        log.warning(
            "could not download %s from Hugging Face (%s), so objects are found by contrast alone, which is less "
            "accurate. The next start tries again; --saliency contrast does not.",
            dinov2.REPOSITORY,
            type(error).__name__,
        )
        return ContrastSaliency()
    return dinov2.Dinov2Saliency(weights, provider)
