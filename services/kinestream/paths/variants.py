"""Makes the variants of an example that its label's settings allow: rotated, mirrored, or started elsewhere on a loop.

The classifier is linear, so one neuron cannot answer to a shape at every angle. Variants that look alike are therefore
clustered, and each cluster gets neurons of its own.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats
from kinestream.paths.examples import PEN_DOWN, is_closed, trace_of
from kinestream.paths.geometry import resample_shape
from kinestream.paths.templates import Templates, coarse_descriptor_of, make_templates
from kinestream_schemas.library import Example, LabelRule, LabelSettings


@dataclass(frozen=True)
class VariantTuning:
    loop_segments: int = 64  # A closed path is resampled to this many before its start is moved.
    min_similarity: float = 0.95  # A variant joins a cluster if its descriptor is more similar than this to the first.
    max_cluster_size: int = 3  # A cluster keeps this many variants, each from a different example.


VARIANTS = VariantTuning()


class VariantCluster(NamedTuple):
    """Variants of one label that look alike. A label that allows no variants has one cluster of all its examples."""

    label: str
    examples: list[tuple[str, Example]]  # Each variant, with the id of the example that it was made from.


def cluster_variants(
    examples: Mapping[str, Example], settings_of: Callable[[str], LabelSettings]
) -> list[VariantCluster]:
    """The clusters of every label, in order. `examples` are by id, and sorted by label."""
    clusters = []
    for label, group in groupby(examples.items(), key=lambda pair: pair[1].label):
        settings = settings_of(label)
        if max(settings.variant_counts) > 1:
            variants = [(example_id, v) for example_id, example in group for v in _variants(example, settings)]
            clusters += _clustered(label, variants)
        else:
            clusters.append(VariantCluster(label, list(group)))
    return clusters


def variant_counts(rules: Iterable[LabelRule]) -> dict[str, tuple[int, int, int]]:
    """All that the variants depend on in the labels' settings. A threshold or a cool-down leaves it unchanged."""
    return {rule.label: rule.settings.variant_counts for rule in rules if max(rule.settings.variant_counts) > 1}


def templates_of(clusters: list[VariantCluster]) -> Templates:
    return make_templates([example for cluster in clusters for _, example in cluster.examples])


def _clustered(label: str, variants: list[tuple[str, Example]]) -> list[VariantCluster]:
    """Leader clustering: each variant joins the cluster whose first member is nearest, or else starts a new one."""
    clusters: list[VariantCluster] = []
    leaders: list[Floats] = []
    for example_id, variant in variants:
        descriptor = coarse_descriptor_of(trace_of(variant))
        similarities = np.reshape(leaders, (-1, len(descriptor))) @ descriptor
        if not (similarities > VARIANTS.min_similarity).any():
            clusters.append(VariantCluster(label, [(example_id, variant)]))
            leaders.append(descriptor)
            continue
        members = clusters[similarities.argmax()].examples
        if len(members) < VARIANTS.max_cluster_size and example_id not in dict(members):
            members.append((example_id, variant))
    return clusters


def _variants(example: Example, settings: LabelSettings) -> Iterator[Example]:
    """In 3-D, rotation is about z. A variant keeps the example's times, of which only the duration is used."""
    trace, (starts, mirrorings, rotations) = trace_of(example), settings.variant_counts
    allowed_starts = range(starts if is_closed(trace) else 1)
    for start, sign, rotation in product(allowed_starts, (1, -1)[:mirrorings], range(rotations)):
        x, y, *z = _started_at(trace, start / starts).T if start else trace[:, PEN_DOWN + 1 :].T
        flat = (sign * x + 1j * y) * np.exp(2j * np.pi * rotation / rotations)
        yield example.model_copy(update={"x": flat.real, "y": flat.imag, "z": z[0] if z else None})


def _started_at(trace: Floats, share: float) -> Floats:
    """(points, axes): a closed path, started at that share of its length and followed once around."""
    loop = resample_shape(trace, VARIANTS.loop_segments)[:, PEN_DOWN + 1 :]
    along = (share + np.linspace(0, 1, len(trace))) % 1
    known = np.linspace(0, 1, len(loop) + 1)
    return np.column_stack([np.interp(along, known, [*axis, axis[0]]) for axis in loop.T])
