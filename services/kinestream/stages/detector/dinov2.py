"""Deep saliency from a network that was never taught any: DINOv2 gives like things like tokens.

What is unlike the picture's edge is salient, and so is what the class token attends to, as far as the two agree.
"""

import logging

import cv2
import numpy as np
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.numpy import load_file

from kinestream.arrays import Float32Array, ImageArray
from kinestream.stages.detector.contrast import Contrast
from kinestream.stages.detector.splitting import about_split, split
from kinestream.stages.detector.transformer import Transformer
from kinestream.vision.masks import rim
from kinestream.vision.resizing import resized

REPOSITORY, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
WEIGHTS = "model.safetensors"

PATCHES = 256
CONTRAST_SHARE = 0.25  # fine patterns can mislead the network, and color sees through them
ATTENTION_RIDGE, ATTENTION_WEIGHT, FULL_AGREEMENT = 5.0, 0.8, 0.6
# The squared distance between the mean unit tokens of an object and of the rest.
LEAST_SEPARATION, CLEAR_SEPARATION, SMALL_SEPARATION = 0.15, 0.3, 0.35
CAUTION, EDGE_CAUTION, BLUR = 0.15, 0.5, 0.4  # a patch that an object only touches looks like the object

log = logging.getLogger(__name__)


def published_weights() -> dict[str, Float32Array]:
    """Asks the hub only if the cache does not have them."""
    if not isinstance(try_to_load_from_cache(REPOSITORY, WEIGHTS, revision=REVISION), str):
        log.info("downloading %s from Hugging Face, once (88 MB)", REPOSITORY)
        logging.getLogger("huggingface_hub.utils._http").setLevel(logging.ERROR)  # it would report every retry
    return load_file(hf_hub_download(REPOSITORY, WEIGHTS, revision=REVISION))


class Dinov2:
    name = "dinov2"

    def __init__(self, weights: dict[str, Float32Array], provider: str) -> None:
        self.transformer = Transformer(weights, provider)

    def __call__(self, picture: ImageArray) -> Float32Array | None:
        rows = round((PATCHES / np.clip(picture.shape[1] / picture.shape[0], 0.5, 2)) ** 0.5)
        grid = rows, round(PATCHES / rows)
        middle, last, attention = self.transformer(picture, *grid)
        tokens = _unit(np.hstack([_unit(middle), _unit(last)]))
        likeness, edge = tokens @ tokens.T, rim(grid).ravel()

        foreign = _standard(-likeness[:, edge].mean(axis=1))
        attended = _attended(attention, likeness)
        agreement = np.clip((foreign * attended).mean() / FULL_AGREEMENT, 0, 1)
        guess = _standard(foreign + ATTENTION_WEIGHT * agreement * attended)

        if (direction := _direction(tokens, guess)) is None:
            return None
        evidence = about_split(guess + _standard(tokens @ direction)) - CAUTION - EDGE_CAUTION * edge
        deep = np.asarray(cv2.GaussianBlur(evidence.clip(-2, 2).reshape(grid), (0, 0), BLUR), np.float32)
        if (plain := Contrast()(picture)) is None:
            return deep
        blend = (1 - CONTRAST_SHARE) * resized(deep, *plain.shape[::-1]) + CONTRAST_SHARE * plain.clip(-2, 2)
        return np.asarray(blend, np.float32)


def _direction(tokens: Float32Array, guess: Float32Array) -> Float32Array | None:
    """From the mean token of the rest to that of the object, if they are far enough apart.

    Beside a small object the first split may only part the background, so its upper group is split again.
    """

    def between(threshold: float) -> Float32Array:
        return np.asarray(tokens[guess > threshold].mean(axis=0) - tokens[guess <= threshold].mean(axis=0))

    wide = between(first := split(guess))
    if wide @ wide < CLEAR_SEPARATION and len(np.unique(upper := guess[guess > first])) > 1:
        narrow = between(split(upper))
        if narrow @ narrow > SMALL_SEPARATION:
            return narrow
    return wide if wide @ wide > LEAST_SEPARATION else None


def _attended(attention: Float32Array, likeness: Float32Array) -> Float32Array:
    """Attention falls on a few telling patches. Kernel ridge spreads it to those like them."""
    mean = np.sqrt(attention).mean(axis=0)
    target = _standard(mean.clip(*np.percentile(mean, (10, 95))))
    return _standard(likeness @ np.linalg.solve(likeness + ATTENTION_RIDGE * np.eye(len(likeness)), target))


def _unit(rows: Float32Array) -> Float32Array:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def _standard(values: Float32Array) -> Float32Array:
    return np.asarray((values - values.mean()) / (values.std() + 1e-9), np.float32)
