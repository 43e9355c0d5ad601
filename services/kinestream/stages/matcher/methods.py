"""The presets that `--method` chooses between. Each switches parts of the same pipeline on or off."""

from dataclasses import dataclass
from typing import Literal

from kinestream.errors import InputError


@dataclass(frozen=True)
class Method:
    # Whether the recurrence plot compares frames by their interest points, and not by their gradients and flow.
    interest_points: bool
    # How local motion is described, if it is. "any roll" is invariant to turning the camera about its axis.
    cuboids: Literal["upright", "any roll"] | None
    # The cuboids' share of a span's vector. The recurrence plots have the rest.
    cuboid_share: float
    # Whether a span is a histogram of visual words that is given to the nearest template, with no ridge regression.
    nearest_template: bool


METHODS = {
    "fused": Method(interest_points=False, cuboids="upright", cuboid_share=0.8, nearest_template=False),
    "recurrence": Method(interest_points=False, cuboids="any roll", cuboid_share=0.5, nearest_template=False),
    "stip": Method(interest_points=True, cuboids=None, cuboid_share=0.0, nearest_template=True),
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"the method is one of {', '.join(METHODS)}, not {name!r}")
    return METHODS[name]
