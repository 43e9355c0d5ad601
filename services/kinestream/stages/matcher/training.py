"""Fits the action model to the library's clips. The same clips always give the same model.

1. Features are extracted from each clip and from the synthetic negatives. This is the slow step, so they are cached,
   and teaching one more clip does not repeat it for the others.
2. Each clip is segmented into movements, and each movement is augmented with temporal crops.
3. The codebook is fitted, and turns every crop into a vector.
4. The ridge head is fitted to those vectors, and to hard negatives that are made from the examples.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from kinestream.arrays import Float32Array
from kinestream.stages.matcher.codebook import Codebook
from kinestream.stages.matcher.cuboids import MIRRORED, UPSIDE_DOWN, describe_cuboids
from kinestream.stages.matcher.feature_sequence import FeatureSequence, Span
from kinestream.stages.matcher.methods import Method
from kinestream.stages.matcher.model import ActionClass, ActionModel
from kinestream.stages.matcher.ridge_head import TrainingSet, fit_head
from kinestream.stages.matcher.synthetic_negatives import synthetic_negatives
from kinestream.stages.matcher.temporal_crops import TemporalCrops, TrainingClip, flipped_grids
from kinestream.stages.matcher.vocabulary import Vocabulary, sample_indices
from kinestream_schemas.library import ClipExample
from kinestream_schemas.names import BACKGROUND


@dataclass(frozen=True)
class TrainingTuning:
    # How tightly an actor is cropped depends on their distance and on what moves, so examples are learned at these
    # scales as well as their own.
    extra_zooms: tuple[float, ...] = (1.45, 0.72)
    max_zoomed_frames: int = 3000  # A library whose actions have more frames than this is learned at one scale.
    max_cached_frames: int = 20_000  # The size of the cache of features, at about 15 kB a frame.
    max_samples: int = 2000  # A large library gets fewer crops of each movement, to keep the regression near this size.
    cuboid_sample_frames: int = 400  # The cuboids' mixtures are fitted to a sample of this many frames.
    shared_words: int = 8  # The size of the vocabulary when all actions share it.
    words_per_action: tuple[int, ...] = (4, 6, 8, 12)  # The sizes to try when each action has its own words.
    max_hard_negative_sources: int = 50  # No more movements than this are turned into hard negatives.
    max_upside_down_similarity: float = 0.7  # An upside-down copy that is this like an example is no negative.
    max_reversed_similarity: float = 0.39  # Nor is a time-reversed copy that is this like an example.
    min_duration_factor: float = 0.4  # An action may be as short as this multiple of its shortest example.
    max_duration_factor: float = 1.5  # It may be as long as this multiple of its longest example.
    pause_quantile: float = 0.9  # Its typical pause is this quantile of its examples' longest rests.
    pause_factor: float = 1.3  # It may pause for this multiple of its typical pause, plus the margin.
    pause_margin_s: float = 0.35  # This allows a short pause even in an action whose examples have none.


TUNING = TrainingTuning()

_Encoded = tuple[TemporalCrops, TrainingSet]  # A movement's crops, and a training sample for each of them.


@cached(LRUCache(1), key=lambda clips, method: (tuple(clips), method), lock=Lock())
def model_of(clips: Mapping[str, ClipExample], method: Method) -> ActionModel | None:
    """The model of these examples, which are given by their ids. It is None if none of them shows an action."""
    if all(clip.label == BACKGROUND for clip in clips.values()):
        return None
    action_frames = sum(len(clip.t) for clip in clips.values() if clip.label != BACKGROUND)
    extra_zooms = TUNING.extra_zooms if action_frames <= TUNING.max_zoomed_frames else ()
    taught = [
        TrainingClip(clip.label, example, _cached_features(example, clip, method, zoom))
        for example, clip in clips.items()
        for zoom in ((1.0,) if clip.label == BACKGROUND else (1.0, *extra_zooms))
    ]
    return _train([*taught, *_synthetic_clips(method)], method)


@cached(
    LRUCache(TUNING.max_cached_frames, getsizeof=lambda sequence: len(sequence.t)),
    key=lambda example, _, method, zoom: (example, method, zoom),
    lock=Lock(),
)
def _cached_features(example: str, clip: ClipExample, method: Method, zoom: float) -> FeatureSequence:
    """An example's id is a digest of its content, and so can stand for the clip in the cache's key."""
    return FeatureSequence.from_jpegs(clip.t, clip.frames, method, zoom)


@cache
def _synthetic_clips(method: Method) -> list[TrainingClip]:
    return [TrainingClip(BACKGROUND, "", FeatureSequence.from_pictures(clip, method)) for clip in synthetic_negatives()]


def _train(clips: Sequence[TrainingClip], method: Method) -> ActionModel | None:
    spans = [(clip, span) for clip in clips for span in clip.sequence.segment()]
    labels = sorted({clip.label for clip, _ in spans} - {BACKGROUND})
    if not labels:
        return None
    # A template is a mean, which crops would blur.
    max_crops = 1 if method.nearest_template else max(TUNING.max_samples // len(spans), 1)
    movements = [TemporalCrops.cut(clip, span, max_crops) for clip, span in spans]
    codebook = _fit_codebook(movements, method)

    sets = [_training_set(crops, codebook, labels) for crops in movements]
    positives = [(crops, own) for crops, own in zip(movements, sets, strict=True) if crops.clip.label != BACKGROUND]
    closed_set_size = sum(len(samples.vectors) for samples in sets)
    if method.cuboids == "upright":
        sets += _hard_negatives(positives, codebook, len(labels))
    head = fit_head(
        TrainingSet(*map(np.concatenate, zip(*sets, strict=True))), closed_set_size, method.nearest_template
    )
    actions = [_action_class(label, [pair for pair in positives if pair[0].clip.label == label]) for label in labels]
    return ActionModel(codebook, actions, head)


def _fit_codebook(movements: Sequence[TemporalCrops], method: Method) -> Codebook:
    groups: dict[str, list[Float32Array]] = defaultdict(list)
    for crops in movements:
        groups[crops.clip.label if method.nearest_template else ""] += crops.descriptors
    word_counts = TUNING.words_per_action if method.nearest_template else [TUNING.shared_words]
    vocabulary = Vocabulary.fit([np.concatenate(group) for group in groups.values()], word_counts)
    cuboids = _sample_cuboids(movements, method) if method.cuboids else []
    return Codebook.fit(method, vocabulary, [crops.descriptors[0] for crops in movements], cuboids)


def _sample_cuboids(movements: Sequence[TemporalCrops], method: Method) -> list[Float32Array]:
    """An array for each kind of descriptor. Every second frame is mirrored, so that the mixtures favor neither side."""
    frames = [(crops.clip.sequence, i) for crops in movements for i in range(crops.whole.first, crops.whole.last + 1)]
    sampled = []
    for turn, index in enumerate(sample_indices(len(frames), TUNING.cuboid_sample_frames)):
        sequence, i = frames[index]
        grids = flipped_grids(sequence, Span(i, i), [MIRRORED] if turn % 2 else [])
        sampled.append(describe_cuboids(sequence.t, grids, i, method.cuboids == "any roll")[0])
    return [np.concatenate(kind) for kind in zip(*sampled, strict=True)]


def _training_set(crops: TemporalCrops, codebook: Codebook, labels: list[str]) -> TrainingSet:
    vectors = crops.vectors(codebook)
    mirrored = crops.vectors(codebook, MIRRORED) if codebook.method.cuboids == "upright" else vectors
    targets = np.outer(crops.targets, [crops.clip.label == label for label in labels])
    return TrainingSet(vectors, mirrored, targets, np.full(len(vectors), crops.clip.example))


def _hard_negatives(positives: list[_Encoded], codebook: Codebook, actions: int) -> Iterator[TrainingSet]:
    """The examples upside down and time-reversed, as background.

    They have the same actor, light and pace as an action, so the weights must rely on the movement itself. Sitting
    down in reverse is getting up, which follows it in every stream. A kick in reverse is still a kick, so a copy that
    resembles any example is left out.
    """
    wholes = np.array([vectors[0] for _, samples in positives for vectors in (samples.vectors, samples.mirrored)])
    for index in sample_indices(len(positives), TUNING.max_hard_negative_sources):
        original = positives[index][0]
        for crops, flips, max_similarity in (
            (original, [UPSIDE_DOWN], TUNING.max_upside_down_similarity),
            (original.time_reversed(), [], TUNING.max_reversed_similarity),
        ):
            vectors = crops.vectors(codebook, *flips)
            if (wholes @ vectors[0]).max() < max_similarity:
                mirrored, targets = crops.vectors(codebook, *flips, MIRRORED), np.zeros((len(vectors), actions))
                yield TrainingSet(vectors, mirrored, targets, np.full(len(vectors), crops.clip.example))


def _action_class(label: str, movements: list[_Encoded]) -> ActionClass:
    wholes = [(crops.clip.sequence, crops.whole) for crops, _ in movements]
    durations = [sequence.seconds(span) for sequence, span in wholes]
    pauses = [sequence.seconds(sequence.longest_rest(span)) for sequence, span in wholes]
    return ActionClass(
        label,
        examples=[crops.clip.example for crops, _ in movements],
        vectors=np.array([samples.vectors[0] for _, samples in movements]),
        min_duration_s=TUNING.min_duration_factor * min(durations),
        max_duration_s=TUNING.max_duration_factor * max(durations),
        max_pause_s=TUNING.pause_factor * float(np.quantile(pauses, TUNING.pause_quantile)) + TUNING.pause_margin_s,
    )
