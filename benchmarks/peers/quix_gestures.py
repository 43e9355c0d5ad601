"""Gestures by subsequence DTW, with dtaidistance on Quix Streams: quix_gestures FOLDER

A stream keeps the directions of its last steps of a fixed length, which knows the size of the drawings. After every
second new step, each example is aligned with the end of those. The best match below a threshold fires once no better
one has come for a while. So a stream at rest costs no alignment.
"""

import sys
from math import hypot

import numpy as np
import orjson
from drawn_gestures import THIRTY
from dtaidistance import dtw_ndim

from peers.quix import run

STEP, EVERY, HOLD_S, THRESHOLD = 0.04, 2, 0.3, 0.3


def walk(state, times, xs, ys):
    """Yields each point's time, once its steps are in the state."""
    for t, x, y in zip(times, xs, ys, strict=True):
        last_x, last_y = state.setdefault("at", (x, y))
        while (length := hypot(x - last_x, y - last_y)) >= STEP:
            dx, dy = (x - last_x) / length, (y - last_y) / length
            last_x, last_y = state["at"] = last_x + STEP * dx, last_y + STEP * dy
            state["steps"].append((dx, dy))
            state["new"] += 1
        yield t


def template(path):
    state = {"steps": [], "new": 0}
    list(walk(state, path.t, path.x, path.y))
    return np.array(state["steps"])


TEMPLATES = [(label, template(path)) for label, path in THIRTY]
KEPT = max(len(steps) for _, steps in TEMPLATES) * 5 // 4


def best_match(steps):
    """A match may begin anywhere in the last steps that are a quarter more than the example's."""
    series, found = np.array(steps), []
    for label, own in TEMPLATES:
        if len(series) >= len(own) * 3 // 4:
            end, limit = series[-len(own) * 5 // 4 :], THRESHOLD * len(own) ** 0.5
            distance = dtw_ndim.distance_fast(own, end, psi=(0, 0, len(end) // 3, 0), max_dist=limit)
            found.append((distance / len(own) ** 0.5, label))
    return min(found, default=(np.inf, ""))


def step(store, stream, value):
    state, points, event = store.get("state", {"steps": [], "new": 0}), orjson.loads(value), None
    for t in walk(state, *(c if isinstance(c := points.get(name, []), list) else [c] for name in "txy")):
        if state["new"] >= EVERY:
            state["new"], state["steps"] = 0, state["steps"][-KEPT:]
            distance, label = best_match(state["steps"])
            if distance < state.get("held", [THRESHOLD])[0]:
                state["held"] = float(distance), label, t
        if "held" in state and t > state["held"][2] + HOLD_S:
            _, label, end = state.pop("held")
            state["steps"], event = [], orjson.dumps({"stream": stream, "label": label, "end": end})
    store.set("state", state)
    return event


run(step, "recognitions", sys.argv[1], {})
