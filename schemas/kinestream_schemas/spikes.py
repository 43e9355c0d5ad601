"""The `spikes` topic, on which the encoder sends candidate gestures to the classifier as binary feature vectors."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from kinestream_schemas.limits import MAX_TIME_S

Seconds = Annotated[float, Field(ge=-MAX_TIME_S, le=MAX_TIME_S)]


class Candidate(BaseModel):
    """A stretch of a stream that may be a gesture. Its `volley` is a binary feature vector, in XOR-phase code."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    start: Seconds
    end: Seconds
    volley: bytes = Field(description="A bit for each neuron, highest first: 1 fires at its peak, 0 its trough")

    def firing_states(self) -> list[int]:
        """Each neuron's firing state: 1 if it fires at the peak of its oscillation, 0 at the trough."""
        return [byte >> shift & 1 for byte in self.volley for shift in range(7, -1, -1)]

    def spike_times(self, period: float = 1.0) -> list[float]:
        """When each neuron fires within the period.

        >>> Candidate(start=0, end=1, volley=bytes([0b11110000])).spike_times(period=8)
        [0.0, 1.0, 2.0, 3.0, 0.0, 1.0, 2.0, 3.0]
        """
        states = self.firing_states()
        return [(i / len(states) + (1 - state) / 2) % 1 * period for i, state in enumerate(states)]


class Spikes(BaseModel):
    """Candidate gestures, in order of their ends, and how far the stream has been searched."""

    model_config = ConfigDict(frozen=True)

    stream: str
    run: int = Field(description="Counts the stream's ends and clock restarts")
    code: int = Field(description="The version of the neuron layout")
    dimensions: Literal[2, 3]
    candidates: list[Candidate] = Field(default_factory=list)
    until: Seconds = Field(description="No later candidate ends before this time")
    settled: bool = Field(default=False, description="The path ended, broke or fell silent: decide now")
