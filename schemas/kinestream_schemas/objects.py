"""The shapes, colors and bounding box with which the detector describes an object."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Shape = Literal["triangle", "rectangle", "polygon", "circle"]
Color = Literal["red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "white", "gray", "black"]


class Box(BaseModel):
    """A bounding box, in fractions of the frame's width and height, measured from the frame's top left corner."""

    model_config = ConfigDict(frozen=True)

    left: float
    top: float
    width: float
    height: float
