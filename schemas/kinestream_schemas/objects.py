"""What the detector can say about an object."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Shape = Literal["triangle", "rectangle", "polygon", "circle"]
Color = Literal["red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "white", "gray", "black"]


class Box(BaseModel):
    """A place in a frame, as shares of its width and height, from its top left corner."""

    model_config = ConfigDict(frozen=True)

    left: float
    top: float
    width: float
    height: float
