"""Movements that must not fire: invented ones, and those found in the `none` recordings."""

import numpy as np

from kinestream.arrays import Floats, Packed
from kinestream.paths.examples import INK, axes_of, times_of, trace_of
from kinestream.paths.features import encode
from kinestream.paths.proposals import propose
from kinestream.paths.templates import Templates
from kinestream.stages.classifier.distortions import pieces
from kinestream_schemas.library import Example

FRAGMENT_SHARE = (0.15, 0.7)
SPLICE_SHARE = (0.25, 0.7)
WALK_LEGS, WALK_POINTS = (2, 10), 64
MINED = 600  # from each background recording: the proposals that fit the templates best


def invented(gestures: Floats, count: int, random: np.random.Generator) -> list[Floats]:
    """Traces of fragments, splices and random walks, a third each. `gestures` are distorted examples."""
    each = count // 3
    return [
        *_fragments(gestures[random.integers(len(gestures), size=each)], random),
        *_splices(gestures[random.integers(len(gestures), size=(2, each))], random),
        *_walks(each, gestures.shape[2] - 1, random),
    ]


def mined(background: Example, templates: Templates) -> Packed:
    """The volleys that the encoder would send if the recording were a stream."""
    t = times_of(background)
    found, _, _ = propose(np.column_stack([t, np.zeros_like(t), trace_of(background)]), 0, templates, to_end=True)
    if found is None:
        return encode([], axes_of(background))
    return found.volleys[np.argsort(-found.fits, kind="stable")[:MINED]]


def _fragments(gestures: Floats, random: np.random.Generator) -> Floats:
    """As often a beginning or an ending as a middle."""
    share = random.uniform(*FRAGMENT_SHARE, len(gestures))
    starts = (1 - share) * np.clip(random.uniform(-1, 2, len(gestures)), 0, 1)
    return pieces(gestures, starts, starts + share)


def _splices(pairs: Floats, random: np.random.Generator) -> Floats:
    """The end of one gesture, then the start of another at some other size."""
    count = pairs.shape[1]
    shares = np.asarray(random.uniform(*SPLICE_SHARE, (2, count)))
    first = pieces(pairs[0], 1 - shares[0], np.ones(count))
    second = pieces(pairs[1], np.zeros(count), shares[1])
    size = random.lognormal(0, 0.4, (count, 1, 1))
    second[..., 1:] = first[:, -1:, 1:] + size * (second[..., 1:] - second[:, :1, 1:])
    return np.concatenate([first, second[:, 1:]], axis=1)


def _walks(count: int, axes: int, random: np.random.Generator) -> Floats:
    """A few legs of uneven length, with corners from sharp to fully rounded."""
    most = WALK_LEGS[1]
    legs = random.integers(*WALK_LEGS, (count, 1, 1))
    velocities = random.normal(size=(count, most, axes)) * random.lognormal(0, 0.6, (count, most, 1))
    velocities *= random.lognormal(0, 0.3, (count, 1, axes))
    from_leg = np.linspace(0, 1, WALK_POINTS)[:, None] * legs - 0.5 - np.arange(most)
    rounding = random.uniform(0.02, 1, (count, 1, 1))
    blend = np.clip((0.5 - np.abs(from_leg)) / rounding + 0.5, 0, 1) * (np.arange(most) < legs)
    return np.insert(np.cumsum(blend @ velocities, axis=1), INK, 1.0, axis=2)
