"""Why a stream cannot fire, in the words of both its dead letter and the gateway."""

from collections.abc import Collection

from kinestream.paths.preprocess import GAP_ADVICE
from kinestream.vision.video import SLOW_FRAMES

CANNOT_FIRE = "this stream cannot fire"
GAPS, USELESS_STEPS = 5, 10  # in a row, of a path and of a camera, before its clock is blamed

ALL_GAPS = f"{CANNOT_FIRE}: every step is a gap; {GAP_ADVICE}"
NO_ACTION = f"{CANNOT_FIRE} an action: no action has been taught; use `kinestream teach` with a clip"
USELESS_CLOCK = f"{CANNOT_FIRE} an action: {SLOW_FRAMES}, or set --time-unit"


def gesture_obstacle(axes: int, taught_axes: Collection[int]) -> str:
    """Empty if there is none."""
    if not taught_axes:
        return f"{CANNOT_FIRE}: no gesture has been taught; use `kinestream teach`"
    return "" if axes in taught_axes else f"{CANNOT_FIRE}: it is {axes}-D and every example is {5 - axes}-D"
