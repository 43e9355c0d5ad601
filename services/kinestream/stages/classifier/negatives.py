"""Negative examples for training: movements that must not fire.

Synthetic negatives let the classifier reject without being taught what to reject. Hard negatives are mined from the
recordings that were taught as `none`.
"""

from dataclasses import dataclass

import numpy as np

from kinestream.arrays import Floats, Packed
from kinestream.paths.examples import PEN_DOWN, axes_of, times_of, trace_of
from kinestream.paths.features import extract_volleys
from kinestream.paths.proposals import propose
from kinestream.paths.templates import Templates
from kinestream.stages.classifier.augment import crop
from kinestream_schemas.library import Example


@dataclass(frozen=True)
class NegativeTuning:
    fragment_share: tuple[float, float] = (0.15, 0.7)  # The range of a fragment's share of its gesture.
    splice_share: tuple[float, float] = (0.25, 0.7)  # The range of the share that a splice takes from each gesture.
    walk_legs: tuple[int, int] = (2, 10)  # The range of a random walk's number of legs, without the upper end.
    walk_points: int = 64  # The points in a random walk.
    max_hard_negatives: int = 600  # From each `none` recording, keep this many that are most like the templates.


NEGATIVES = NegativeTuning()


def synthetic_negatives(gestures: Floats, count: int, random: np.random.Generator) -> list[Floats]:
    """Traces of fragments, splices and random walks, a third each. `gestures` are augmented examples."""
    each = count // 3
    return [
        *_fragments(gestures[random.integers(len(gestures), size=each)], random),
        *_splices(gestures[random.integers(len(gestures), size=(2, each))], random),
        *_walks(each, gestures.shape[2] - 1, random),
    ]


def hard_negatives(background: Example, templates: Templates) -> Packed:
    """The volleys that the encoder would send if the recording were a stream."""
    t = times_of(background)
    found, _, _ = propose(np.column_stack([t, np.zeros_like(t), trace_of(background)]), 0, templates, to_end=True)
    if found is None:
        return extract_volleys([], axes_of(background))
    return found.volleys[np.argsort(-found.similarities, kind="stable")[: NEGATIVES.max_hard_negatives]]


def _fragments(gestures: Floats, random: np.random.Generator) -> Floats:
    """Parts of gestures. A third are beginnings, a third are middles and a third are endings."""
    share = random.uniform(*NEGATIVES.fragment_share, len(gestures))
    starts = (1 - share) * np.clip(random.uniform(-1, 2, len(gestures)), 0, 1)
    return crop(gestures, starts, starts + share)


def _splices(pairs: Floats, random: np.random.Generator) -> Floats:
    """The end of one gesture, then the start of another at some other size."""
    count = pairs.shape[1]
    shares = np.asarray(random.uniform(*NEGATIVES.splice_share, (2, count)))
    first = crop(pairs[0], 1 - shares[0], np.ones(count))
    second = crop(pairs[1], np.zeros(count), shares[1])
    size = random.lognormal(0, 0.4, (count, 1, 1))
    second[..., 1:] = first[:, -1:, 1:] + size * (second[..., 1:] - second[:, :1, 1:])
    return np.concatenate([first, second[:, 1:]], axis=1)


def _walks(count: int, axes: int, random: np.random.Generator) -> Floats:
    """Random walks of a few legs of uneven length, with corners from sharp to fully rounded."""
    max_legs = NEGATIVES.walk_legs[1]
    legs = random.integers(*NEGATIVES.walk_legs, (count, 1, 1))
    velocities = random.normal(size=(count, max_legs, axes)) * random.lognormal(0, 0.6, (count, max_legs, 1))
    velocities *= random.lognormal(0, 0.3, (count, 1, axes))
    from_leg = np.linspace(0, 1, NEGATIVES.walk_points)[:, None] * legs - 0.5 - np.arange(max_legs)
    rounding = random.uniform(0.02, 1, (count, 1, 1))
    blend = np.clip((0.5 - np.abs(from_leg)) / rounding + 0.5, 0, 1) * (np.arange(max_legs) < legs)
    return np.insert(np.cumsum(blend @ velocities, axis=1), PEN_DOWN, 1.0, axis=2)
