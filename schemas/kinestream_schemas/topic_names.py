"""The topics that can be watched, for programs that must start before pydantic could load."""

from typing import Literal

TopicName = Literal["recognitions", "associations", "movements", "dead-letters", "spikes", "trajectories", "frames"]
