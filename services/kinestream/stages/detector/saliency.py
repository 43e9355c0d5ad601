"""The plug-in of DSSD: what stands out in a picture."""

import logging
from functools import cache
from pathlib import Path
from typing import Protocol

from kinestream.arrays import Float32Array, ImageArray
from kinestream.errors import InputError
from kinestream.stages.detector.contrast import Contrast

log = logging.getLogger(__name__)


class Saliency(Protocol):
    @property
    def name(self) -> str:
        """As events give it."""

    def __call__(self, picture: ImageArray) -> Float32Array | None:
        """A map of any size: about 1 on the object, −1 off it, and 0 where in doubt. None if nothing stands out."""


@cache
def saliency_named(name: str, provider: str) -> Saliency:
    """dinov2, contrast, or an ONNX file. A process loads each once, and tries a download once."""
    if name == Contrast.name:
        return Contrast()

    from kinestream.stages.detector import dinov2
    from kinestream.stages.detector.networks import provider_named
    from kinestream.stages.detector.own_model import OwnModel

    provider = provider_named(provider)
    if name != dinov2.Dinov2.name:
        if not (file := Path(name).expanduser()).is_file():
            raise InputError(f"saliency is dinov2, contrast or an ONNX file, and there is no file {name}")
        return OwnModel(file, provider)
    try:
        weights = dinov2.published_weights()
    except Exception as error:  # the hub passes on those of its HTTP client, of the disk, and its own
        log.warning(
            "could not download %s from Hugging Face (%s), so objects are found by contrast alone, which is less "
            "accurate. The next start tries again; --saliency contrast does not.",
            dinov2.REPOSITORY,
            type(error).__name__,
        )
        return Contrast()
    return dinov2.Dinov2(weights, provider)
