"""The other ways of making a gesture that its label's settings allow: turned, mirrored, or begun elsewhere."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats
from kinestream.paths.examples import INK, is_closed, trace_of
from kinestream.paths.outlines import outline
from kinestream.paths.templates import Templates, make_templates, sketch_of
from kinestream_schemas.library import Example, LabelRule, LabelSettings

POINTS = 64
SAME_POSE, POSE_EXAMPLES = 0.95, 3  # versions whose sketches agree so well share a pose, which keeps a few


class Pose(NamedTuple):
    """Examples of one label that look alike. A label with no such settings has one pose, with all its examples."""

    label: str
    examples: list[tuple[str, Example]]  # each with the id of the example that it is a version of


def poses_of(examples: Mapping[str, Example], settings_of: Callable[[str], LabelSettings]) -> list[Pose]:
    """examples: by id, sorted by label."""
    poses = []
    for label, group in groupby(examples.items(), key=lambda pair: pair[1].label):
        settings = settings_of(label)
        if max(settings.ways) > 1:
            poses += _gathered(label, [(name, v) for name, example in group for v in _versions(example, settings)])
        else:
            poses.append(Pose(label, list(group)))
    return poses


def variant_counts(rules: Iterable[LabelRule]) -> dict[str, tuple[int, int, int]]:
    """All that the variants depend on in the labels' settings. A threshold or a cool-down leaves it unchanged."""
    return {rule.label: rule.settings.ways for rule in rules if max(rule.settings.ways) > 1}


def templates_of(poses: list[Pose]) -> Templates:
    return make_templates([example for pose in poses for _, example in pose.examples])


def _gathered(label: str, versions: list[tuple[str, Example]]) -> list[Pose]:
    poses: list[Pose] = []
    sketches: list[Floats] = []
    for version in versions:
        own = sketch_of(trace_of(version[1]))
        fits = np.reshape(sketches, (-1, len(own))) @ own
        if not (fits > SAME_POSE).any():
            poses.append(Pose(label, [version]))
            sketches.append(own)
        elif len(kept := poses[fits.argmax()].examples) < POSE_EXAMPLES and version[0] not in dict(kept):
            kept.append(version)
    return poses


def _versions(example: Example, settings: LabelSettings) -> Iterator[Example]:
    """In 3-D, rotation is about z. Each keeps the example's times, of which only the duration is used."""
    trace, (starts, images, turns) = trace_of(example), settings.ways
    for start, sign, turn in product(range(starts if is_closed(trace) else 1), (1, -1)[:images], range(turns)):
        x, y, *z = _begun_at(trace, start / starts).T if start else trace[:, INK + 1 :].T
        flat = (sign * x + 1j * y) * np.exp(2j * np.pi * turn / turns)
        yield example.model_copy(update={"x": flat.real, "y": flat.imag, "z": z[0] if z else None})


def _begun_at(trace: Floats, share: float) -> Floats:
    """(points, axes): a closed path, from that share of its length and round to there again."""
    loop = outline(trace, POINTS)[:, INK + 1 :]
    along = (share + np.linspace(0, 1, len(trace))) % 1
    return np.column_stack([np.interp(along, np.linspace(0, 1, POINTS + 2), [*axis, axis[0]]) for axis in loop.T])
