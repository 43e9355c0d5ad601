"""What the labeler publishes."""

from pydantic import BaseModel, ConfigDict, Field

START = "S"
PLAIN_LABELS = ("U", "L", "R", "D", "N")


class Movements(BaseModel):
    """A label for each point of one `trajectories` record."""

    model_config = ConfigDict(frozen=True)

    stream: str
    t: list[float] = Field(description="Seconds")
    labels: list[str] = Field(description="S, U, L, R, D or N, or a label from the library's own table")
    start: tuple[float, float] | None = Field(default=None, description="x and y of the first S, if any")
    restarts: list[tuple[float, float]] | None = Field(default=None, description="x and y of each further S")
