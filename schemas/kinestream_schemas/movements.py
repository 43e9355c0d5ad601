"""The `movements` topic, on which the labeler publishes the direction of each step of a path."""

from pydantic import BaseModel, ConfigDict, Field

START = "S"  # The label of a path's first point, which no step leads to.
PLAIN_LABELS = ("U", "L", "R", "D", "N")  # Up, left, right, down and no movement.


class Movements(BaseModel):
    """A label for each point of one `trajectories` record."""

    model_config = ConfigDict(frozen=True)

    stream: str
    t: list[float] = Field(description="Seconds")
    labels: list[str] = Field(description="S, U, L, R, D or N, or a label from the library's own table")
    start: tuple[float, float] | None = Field(default=None, description="x and y of the first S, if any")
    restarts: list[tuple[float, float]] | None = Field(default=None, description="x and y of each further S")
