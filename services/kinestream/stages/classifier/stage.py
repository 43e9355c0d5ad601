"""The classifier: `spikes` in, `recognitions` out. Of a stream it sees only spikes and their times."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf

import numpy as np

from kinestream.errors import InputError
from kinestream.library.contents import Library
from kinestream.matches import Match
from kinestream.paths.examples import moves, trace_with_settings
from kinestream.paths.features import CODE, encode_spans, volley_bytes
from kinestream.paths.trajectory import Trajectory
from kinestream.paths.variants import poses_of
from kinestream.stage import Item, Options, Output, Refusal, Stage
from kinestream.stages.classifier.arbiter import Arbiter, Claim
from kinestream.stages.classifier.kinship import find_kin
from kinestream.stages.classifier.training import train
from kinestream_schemas.recognitions import Recognition, recognition_id
from kinestream_schemas.spikes import Spikes


@dataclass(slots=True)
class ClassifierState:
    run: int = -1
    arbiter: Arbiter = field(default_factory=Arbiter)
    cooling: dict[str, float] = field(default_factory=dict)  # when each label with a cool-down last fired


class Classifier(Stage[Spikes, ClassifierState]):
    name = "classifier"
    uses = frozenset({"gesture", "label"})
    max_streams = 2 * Stage.max_streams  # so that the encoder's last word on a stream still finds it
    state_type = ClassifierState

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        taught = library.gestures()
        self.networks = {
            axes: train(
                poses_of(examples, library.label_settings), library.background(axes), axes, library.label_settings
            )
            for axes, examples in taught.items()
        }
        self._kin = {axes: find_kin(self.networks[axes], examples.values()) for axes, examples in taught.items()}

    def read(self, item: Item[Spikes, ClassifierState]) -> list[Output]:
        spikes, state = item.value, item.state
        if fault := _fault(spikes):
            return [Refusal(fault)]
        decided: list[Recognition] = []
        if spikes.run != state.run:
            decided += self._release(state, inf)
            state.run, state.arbiter, state.cooling = spikes.run, Arbiter(), {}
        claims = [*self._claims(item.stream, spikes)] if spikes.candidates else []
        item.rejected = len(spikes.candidates) - len(claims)
        for claim in claims:
            decided += self._release(state, claim.end)
            state.arbiter.offer(claim)
        if state.arbiter.held:
            decided += self._release(state, inf if spikes.settled else spikes.until)
        return [event.model_copy(update={"received": item.received}) for event in decided]

    def classify(self, path: Trajectory) -> list[Match]:
        """Every gesture's match to one cut recording, best first."""
        trace = trace_with_settings(path, self.library.settings_for(path.stream_id))
        axes = trace.shape[1] - 1
        if not moves(trace) or not self.networks:
            return []
        if axes not in self.networks:
            raise InputError(f"the recording is {axes}-D and every example is {5 - axes}-D")
        potentials, drives, _ = self.networks[axes].respond(encode_spans(trace, np.array([(0, len(trace) - 1)])))
        return self.networks[axes].matches(potentials[0], drives[0])

    def has_pending(self, state: ClassifierState) -> bool:
        return bool(state.arbiter.held)

    def _release(self, state: ClassifierState, until: float) -> Iterator[Recognition]:
        for event in state.arbiter.release(until):
            if cool_down_s := self.library.label_settings(event.label).cool_down:
                if event.end - state.cooling.get(event.label, -inf) < cool_down_s:
                    continue
                state.cooling[event.label] = event.end
            yield event

    def _claims(self, stream: str, spikes: Spikes) -> Iterator[Claim]:
        network = self.networks.get(spikes.dimensions)
        if network is None:
            return
        volleys = np.frombuffer(b"".join(candidate.volley for candidate in spikes.candidates), dtype=np.uint8)
        potentials, drives, likeness = network.respond(volleys.reshape(len(spikes.candidates), -1))
        for i in [i for i, own in enumerate(drives.tolist()) if max(own) > 1]:
            start, end = spikes.candidates[i].start, spikes.candidates[i].end
            best, *others = network.matches(potentials[i], drives[i], most=2)
            event = Recognition(
                id=recognition_id(stream, spikes.run, "gesture", start, end),
                stream=stream,
                kind="gesture",
                label=best.label,
                score=best.score,
                start=start,
                end=end,
                runner_up=others[0].label if others else None,
                runner_up_score=others[0].score if others else None,
                nearest_example=network.nearest_example(likeness[i], best.label),
                library=self.library.version,
            )
            yield Claim.of(event, float(potentials[i].max()), self._kin[spikes.dimensions][best.label])


def _fault(spikes: Spikes) -> str | None:
    if spikes.code != CODE:
        return f"the volleys are in code {spikes.code} and this classifier reads code {CODE}; run one release"
    for candidate in spikes.candidates:
        if len(candidate.volley) != (size := volley_bytes(spikes.dimensions)):
            return f"a {spikes.dimensions}-D volley must have {size} bytes"
    return None
