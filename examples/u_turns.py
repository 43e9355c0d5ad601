"""Finds the U-turns in position tags' logs, on any heading and to either hand."""

import argparse
from pathlib import Path

import numpy as np

from kinestream import Engine, LabelSettings, Trajectory, read_trajectories

RATE_HZ, SPEED_M_S, NOISE_M = 5, 1.5, 0.03
Leg = tuple[float, float]  # meters, and the degrees turned to the left along them

SHIFT: list[Leg] = [
    (15, 0), (5, 180), (12, 0),  # a U-turn to the left
    (3, 90), (14, 0),  # a corner, which is none
    (2, -45), (12, 0), (5, -180), (15, 0),  # a bend, and a U-turn to the right on a new heading
    (3, -90), (12, 0), (3, 90), (15, 0),  # a change of aisle
]  # fmt: skip


def drive(legs: list[Leg], random: np.random.Generator) -> Trajectory:
    """What a tag reports along the legs, with no stop between them."""
    meters, degrees = np.cumsum([(0, 0), *legs], axis=0).T
    t = np.arange(0, meters[-1] / SPEED_M_S, 1 / RATE_HZ)
    heading = np.radians(np.interp(t * SPEED_M_S, meters, degrees))
    x, y = np.cumsum([np.cos(heading), np.sin(heading)], axis=1) * SPEED_M_S / RATE_HZ
    return Trajectory(t=t, x=random.normal(x, NOISE_M), y=random.normal(y, NOISE_M), stream="forklift")


def taught(random: np.random.Generator) -> Engine:
    """Three left turns on one heading are enough. Teach your own vehicles' if they turn otherwise."""
    engine = Engine()
    for straight_m, bend_m in ((3, 4), (4, 5), (5, 7)):
        engine.teach("u-turn", drive([(straight_m, 0), (bend_m, 180), (straight_m, 0)], random))
    engine.set_label("u-turn", LabelSettings(any_rotation=True, any_mirror=True))
    return engine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", nargs="?", type=Path, help="a table of stream, t, x and y; else a made-up forklift")
    log, random = parser.parse_args().log, np.random.default_rng(0)

    engine = taught(random)
    for path in read_trajectories(log) if log else [drive(SHIFT, random)]:
        for event in engine.recognize(path):
            print(f"{event.stream}: {event.label} from {event.start:.0f} to {event.end:.0f} s, score {event.score:.2f}")


if __name__ == "__main__":
    main()
