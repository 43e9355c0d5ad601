"""The classifier's stage: `spikes` in, `recognitions` out.

It scores each candidate with the network, and leaves the rest to `decision`. It never sees a stream's points, only
volleys and their times.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinestream.decision.decider import Decider
from kinestream.decision.detection import Match, TemporalDetection
from kinestream.decision.nms import LabelRelations, PendingDetection, TemporalNMS
from kinestream.errors import InputError
from kinestream.library.library import Library
from kinestream.paths.examples import moves, trace_with_settings
from kinestream.paths.features import FEATURE_VERSION, extract_span_volleys, volley_bytes
from kinestream.paths.trajectory import Trajectory
from kinestream.paths.variants import cluster_variants, variant_counts
from kinestream.stage import Item, Options, Output, Refusal, Stage
from kinestream.stages.classifier.network import Network
from kinestream.stages.classifier.subgestures import find_relations
from kinestream.stages.classifier.training import train
from kinestream.stored_state import Json, rename
from kinestream_schemas.recognitions import Recognition
from kinestream_schemas.spikes import Spikes


@dataclass(slots=True)
class ClassifierState:
    run: int = -1
    nms: TemporalNMS = field(default_factory=TemporalNMS)
    last_fired: dict[str, float] = field(default_factory=dict)  # See `Decider.publish`.


def _to_version_2(state: Json) -> None:
    """Version 1 held a whole `Recognition` for each detection. Its earliest snapshots have no cool-downs."""
    state.setdefault("cooling", {})
    rename(state, arbiter="nms", cooling="last_fired")
    rename(nms := state["nms"], held="pending")
    kept = "label", "score", "start", "end", "runner_up", "runner_up_score", "nearest_example", "library"
    for held in filter(None, [*nms["pending"], nms["last"]]):
        rename(held, event="detection", potential="strength")
        held["detection"] = {name: held["detection"][name] for name in kept}


class Classifier(Stage[Spikes, ClassifierState]):
    name = "classifier"
    uses = frozenset({"gesture", "label"})
    # More than the encoder holds, so that the record with which it closes an evicted stream still finds a state here.
    max_streams = 2 * Stage.max_streams
    state_type = ClassifierState
    migrations = (_to_version_2,)

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self._decider = _decider_of(library)
        self.networks: dict[int, Network] = {}  # By the number of axes, as are the relations.
        self._relations: dict[int, dict[str, LabelRelations]] = {}
        for axes, examples in library.gestures().items():
            clusters = cluster_variants(examples, library.label_settings)
            self.networks[axes] = train(clusters, library.background(axes), axes, self._decider.threshold)
            self._relations[axes] = find_relations(self.networks[axes], examples.values())

    def with_library(self, library: Library, options: Options) -> Self:
        stage = super().with_library(library, options)
        stage._decider = _decider_of(library)
        return stage

    def can_keep_model(self, library: Library) -> bool:
        """Keeps the networks through a change that only the decisions depend on, such as a cool-down."""
        same_settings = _fitted_settings(library) == _fitted_settings(self.library)
        return same_settings and library.agrees_with(self.library, frozenset({"gesture"}))

    def read(self, item: Item[Spikes, ClassifierState]) -> list[Output]:
        spikes, state = item.value, item.state
        if reason := _incompatibility(spikes):
            return [Refusal(reason)]
        events: list[Output] = []
        if spikes.run != state.run:
            events += self._release(item, inf)
            state.run, state.nms, state.last_fired = spikes.run, TemporalNMS(), {}
        accepted = [*self._detect(spikes)] if spikes.candidates else []
        item.rejected = len(spikes.candidates) - len(accepted)
        for pending in accepted:
            events += self._release(item, pending.end)
            state.nms.offer(pending)
        if state.nms.pending:
            events += self._release(item, inf if spikes.settled else spikes.until)
        return events

    def classify(self, path: Trajectory) -> list[Match]:
        """Every label's match to a recording of one gesture, best first."""
        trace = trace_with_settings(path, self.library.settings_for(path.stream_id))
        axes = trace.shape[1] - 1
        if not moves(trace) or not self.networks:
            return []
        if axes not in self.networks:
            raise InputError(f"the recording is {axes}-D and every example is {5 - axes}-D")
        network = self.networks[axes]
        potentials = network.score(extract_span_volleys(trace, np.array([(0, len(trace) - 1)]))).potentials
        return self._decider.matches(network.labels, potentials[0])

    def best_candidate(self, spikes: Spikes) -> TemporalDetection | None:
        """The record's candidate with the highest score, whether or not that is enough to fire."""
        if not spikes.candidates or (network := self.networks.get(spikes.dimensions)) is None:
            return None
        potentials = network.score(_volleys_in(spikes)).potentials
        best = int(potentials.max(axis=1).argmax())
        candidate, matches = spikes.candidates[best], self._decider.matches(network.labels, potentials[best], limit=2)
        return TemporalDetection.of(matches, candidate.start, candidate.end, None)

    def has_pending(self, state: ClassifierState) -> bool:
        return bool(state.nms.pending)

    def _release(self, item: Item[Spikes, ClassifierState], watermark: float) -> list[Recognition]:
        state = item.state
        final = state.nms.release(watermark)
        return self._decider.publish(final, item.stream, state.run, item.received, state.last_fired) if final else []

    def _detect(self, spikes: Spikes) -> Iterator[PendingDetection]:
        """Scores the record's candidates, and yields those that pass their label's threshold."""
        network = self.networks.get(spikes.dimensions)
        if network is None:
            return
        potentials, similarities = network.score(_volleys_in(spikes))
        for i, scores in enumerate(potentials.tolist()):
            label = network.labels[scores.index(strength := max(scores))]
            if self._decider.accepts(label, strength):
                candidate, matches = spikes.candidates[i], self._decider.matches(network.labels, potentials[i], limit=2)
                nearest = network.nearest_example(similarities[i], label)
                detection = TemporalDetection.of(matches, candidate.start, candidate.end, nearest, self.library.version)
                yield PendingDetection.of(detection, strength, self._relations[spikes.dimensions][label])


def _volleys_in(spikes: Spikes) -> NDArray[np.uint8]:
    """(candidates, bytes)"""
    volleys = np.frombuffer(b"".join(candidate.volley for candidate in spikes.candidates), dtype=np.uint8)
    return volleys.reshape(len(spikes.candidates), -1)


def _decider_of(library: Library) -> Decider:
    return Decider("gesture", library.label_rules, library.version)


def _fitted_settings(library: Library) -> object:
    """The label settings that training depends on.

    Thresholds count only if `none` has been taught, because they decide which of its stretches come near to firing.
    """
    has_background = any(map(library.background, library.gesture_axes))
    return variant_counts(library.label_rules), _decider_of(library).custom_thresholds if has_background else {}


def _incompatibility(spikes: Spikes) -> str | None:
    """Why this release cannot read the record's volleys, or None if it can."""
    if spikes.code != FEATURE_VERSION:
        return (
            f"the volleys are in code {spikes.code} and this classifier reads code {FEATURE_VERSION}; run one release"
        )
    for candidate in spikes.candidates:
        if len(candidate.volley) != (size := volley_bytes(spikes.dimensions)):
            return f"a {spikes.dimensions}-D volley must have {size} bytes"
    return None
