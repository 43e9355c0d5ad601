import numpy as np

from kinestream import Engine, Trajectory
from kinestream.paths.samples import SHAPES, draw, perform

SWIPES = {"left": [(1, 0), (0, 0)], "right": [(0, 0), (1, 0)], "up": [(0, 0), (0, 1)]}
GRID_WALK = Trajectory(
    x=[4, 4, 5, 5, 6, 6, 6, 5, 5, 4, 3, 3, 4, 3, 3, 3, 4], y=[4, 5, 5, 5, 5, 4, 3, 3, 3, 3, 3, 4, 4, 4, 5, 6, 6]
)
GRID_LABELS = list("SURNRDDLNLLURLUUR")


def rng(seed=0):
    return np.random.default_rng(seed)


def stroke(corners, random, **options):
    """A line takes half a second, and anything longer 1.2."""
    return draw(corners, random, **{"duration_s": 0.5 if len(corners) == 2 else 1.2} | options)


def lessons(shapes, seed=0):
    random = rng(seed)
    return [(label, stroke(corners, random)) for label, corners in shapes.items() for _ in range(3)]


def taught(shapes, folder=None):
    engine = Engine(folder)
    for label, path in lessons(shapes):
        engine.teach(label, path)
    return engine


def performance(labels, shapes=SHAPES, seed=1, **options):
    random = rng(seed)
    return perform([stroke(shapes[label], random) for label in labels], random, **options)


def heard(engine, path):
    return [event.label for event in engine.recognize(path)]


def offline(events):
    """Without the one field that only a live event has."""
    return [event.model_copy(update={"received": None}) for event in events]


def write_csv(file, rows_by_prefix, header):
    """rows_by_prefix: (cells that start each row, trajectory)."""
    lines = [header]
    for prefix, path in rows_by_prefix:
        columns = zip(path.t.tolist(), path.x.tolist(), path.y.tolist(), strict=True)
        lines += [",".join(map(str, (*prefix, *row))) for row in columns]
    file.write_text("\n".join(lines) + "\n")
    return file


def write_lessons(file, shapes=SHAPES):
    rows = [((f"r{number}", label), path) for number, (label, path) in enumerate(lessons(shapes))]
    return write_csv(file, rows, "recording,label,t,x,y")
