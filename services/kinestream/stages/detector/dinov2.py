"""Unsupervised saliency from the patch tokens of DINOv2. This is the detector's default.

DINOv2 was not trained for saliency, but it gives similar tokens to patches that show similar things. A patch is
therefore salient if its token is unlike the tokens on the picture's border. The class token's attention is added to
that, as far as the two cues agree. The map is then sharpened by projecting every token onto the axis from the
background's mean token to the object's, and is blended with `ContrastSaliency`.
"""

import logging
from dataclasses import dataclass

import cv2
import numpy as np
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.numpy import load_file

from kinestream.arrays import Float32Array, ImageArray
from kinestream.stages.detector.contrast import ContrastSaliency
from kinestream.stages.detector.isodata import isodata_normalized, isodata_threshold
from kinestream.stages.detector.transformer import VisionTransformer
from kinestream.vision import masks
from kinestream.vision.resizing import resized

REPOSITORY = "facebook/dinov2-small"  # The model's name on Hugging Face.
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"  # A fixed commit, so that every installation has the same model.
WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Dinov2Tuning:
    patches: int = 256  # The picture is divided into about this many patches.
    contrast_weight: float = 0.25  # The share of `ContrastSaliency` in the map. Fine patterns can mislead the network.

    attention_ridge: float = 5.0  # The ridge penalty with which attention is spread to similar patches.
    attention_weight: float = 0.8  # The weight of attention at full agreement. The border cue has a weight of 1.
    full_agreement: float = 0.6  # The correlation between the two cues at which attention gets its full weight.

    # The separation is the squared distance between the mean tokens of the object and of the background.
    min_separation: float = 0.15  # Below this, the scene is empty.
    clear_separation: float = 0.3  # Below this, a second split looks for a small object.
    min_small_object_separation: float = 0.35  # The second split is used if it separates by more than this.

    # A patch that an object only touches looks like the object, so the map is biased toward the background.
    background_bias: float = 0.15  # This is subtracted from every patch.
    border_bias: float = 0.5  # This is also subtracted from the patches on the border.
    blur_patches: float = 0.4  # The standard deviation of the Gaussian that smooths the map.


TUNING = Dinov2Tuning()

log = logging.getLogger(__name__)


def published_weights() -> dict[str, Float32Array]:
    """Loads the weights from Hugging Face's cache, and downloads them first if they are not there."""
    if not isinstance(try_to_load_from_cache(REPOSITORY, WEIGHTS_FILE, revision=REVISION), str):
        log.info("downloading %s from Hugging Face, once (88 MB)", REPOSITORY)
        logging.getLogger("huggingface_hub.utils._http").setLevel(logging.ERROR)  # It would log every retry.
    return load_file(hf_hub_download(REPOSITORY, WEIGHTS_FILE, revision=REVISION))


class Dinov2Saliency:
    name = "dinov2"

    def __init__(self, weights: dict[str, Float32Array], provider: str) -> None:
        self.transformer = VisionTransformer(weights, provider)

    def __call__(self, picture: ImageArray) -> Float32Array | None:
        rows = round((TUNING.patches / np.clip(picture.shape[1] / picture.shape[0], 0.5, 2)) ** 0.5)
        grid = rows, round(TUNING.patches / rows)
        middle, last, attention = self.transformer(picture, *grid)
        tokens = _unit_length(np.hstack([_unit_length(middle), _unit_length(last)]))
        similarity, border = tokens @ tokens.T, masks.border(grid).ravel()

        border_cue = _z_scores(-similarity[:, border].mean(axis=1))
        attention_cue = _spread_attention(attention, similarity)
        agreement = np.clip((border_cue * attention_cue).mean() / TUNING.full_agreement, 0, 1)
        initial = _z_scores(border_cue + TUNING.attention_weight * agreement * attention_cue)

        if (axis := _object_axis(tokens, initial)) is None:
            return None
        refined = isodata_normalized(initial + _z_scores(tokens @ axis))
        biased = refined - TUNING.background_bias - TUNING.border_bias * border
        deep = np.asarray(cv2.GaussianBlur(biased.clip(-2, 2).reshape(grid), (0, 0), TUNING.blur_patches), np.float32)

        if (contrast := ContrastSaliency()(picture)) is None:
            return deep
        weight = TUNING.contrast_weight
        blend = (1 - weight) * resized(deep, *contrast.shape[::-1]) + weight * contrast.clip(-2, 2)
        return np.asarray(blend, np.float32)


def _object_axis(tokens: Float32Array, saliency: Float32Array) -> Float32Array | None:
    """The vector from the background's mean token to the object's, or None if they are too close for an object.

    If the object is small, the first threshold may only divide the background in two. So when that split is not
    clear, the more salient group is split again.
    """

    def axis_at(threshold: float) -> Float32Array:
        return np.asarray(tokens[saliency > threshold].mean(axis=0) - tokens[saliency <= threshold].mean(axis=0))

    threshold = isodata_threshold(saliency)
    first = axis_at(threshold)
    if first @ first < TUNING.clear_separation and len(np.unique(upper := saliency[saliency > threshold])) > 1:
        second = axis_at(isodata_threshold(upper))
        if second @ second > TUNING.min_small_object_separation:
            return second
    return first if first @ first > TUNING.min_separation else None


def _spread_attention(attention: Float32Array, similarity: Float32Array) -> Float32Array:
    """Kernel ridge regression spreads attention, which falls on only a few patches, to the patches that are similar."""
    mean = np.sqrt(attention).mean(axis=0)
    target = _z_scores(mean.clip(*np.percentile(mean, (10, 95))))
    coefficients = np.linalg.solve(similarity + TUNING.attention_ridge * np.eye(len(similarity)), target)
    return _z_scores(similarity @ coefficients)


def _unit_length(vectors: Float32Array) -> Float32Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _z_scores(values: Float32Array) -> Float32Array:
    return np.asarray((values - values.mean()) / (values.std() + 1e-9), np.float32)
