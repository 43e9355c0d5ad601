"""The three presets of the one pipeline."""

from dataclasses import dataclass
from typing import Literal

from kinestream.errors import InputError


@dataclass(frozen=True)
class Method:
    interest_points: bool  # frames are compared by their interest points; otherwise by gradients and flow
    cuboids: Literal["upright", "any roll"] | None  # how local motion is described, beside the recurrence plots
    motion_share: float  # how much of the decision that motion carries
    templates_decide: bool  # each action has key words of its own, and the nearest template of their use wins


METHODS = {
    "fused": Method(interest_points=False, cuboids="upright", motion_share=0.8, templates_decide=False),
    "recurrence": Method(interest_points=False, cuboids="any roll", motion_share=0.5, templates_decide=False),
    "stip": Method(interest_points=True, cuboids=None, motion_share=0.0, templates_decide=True),
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"the method is one of {', '.join(METHODS)}, not {name!r}")
    return METHODS[name]
