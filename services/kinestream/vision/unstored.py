"""An annotation that leaves a field of a stream's state out of its snapshots.

Write the field's type as `Annotated[SomeType, *UNSTORED]`, and give it a default. It is meant for pixels, which a
snapshot never holds. `Stage.restore` fills such a field in again from the frames in the input topic.
"""

from typing import Any

from pydantic import Field, GetPydanticSchema

# The first part stops pydantic from building a schema for the type, which it cannot do for an array.
UNSTORED = (GetPydanticSchema(lambda _, handler: handler(Any)), Field(exclude=True))
