"""What the peers' labelers do to a record: the same as ours, or the least that gives the same labels here."""

import orjson

from kinestream.library.library import Library
from kinestream.paths.preprocess import PreprocessState
from kinestream.stage import Item, Options
from kinestream.stages.labeler.stage import Labeler
from kinestream_schemas.topics import TRAJECTORIES

LABELER = Labeler(Library(), Options())


class Same:
    """Validates, follows the stream, and asks the network, for as many records at once as it is given."""

    @staticmethod
    def follow(state, stream, value):
        cursor = PreprocessState(*state or ())
        reading = LABELER.prepare(Item(stream, TRAJECTORIES.read(value), cursor))
        return (cursor.t, cursor.position, cursor.stroke), reading

    @staticmethod
    def label(readings):
        return [m.__pydantic_serializer__.to_json(m, exclude_none=True) for (m,) in LABELER.label(readings)]


class Least:
    """Takes the larger axis. It validates nothing, and knows no settings, gaps, strokes or lost points."""

    @staticmethod
    def follow(last, stream, value):
        points = orjson.loads(value)
        t, xs, ys = points["t"], points["x"], points["y"]
        if not isinstance(t, list):
            t, xs, ys = [t], [xs], [ys]
        labels = []
        for x, y in zip(xs, ys, strict=True):
            if last is None:
                labels.append("S")
            else:
                dx, dy = x - last[0], y - last[1]
                labels.append("N" if dx == dy == 0 else "LR"[dx > 0] if abs(dx) > abs(dy) else "DU"[dy > 0])
            last = x, y
        return last, orjson.dumps({"stream": stream, "t": t, "labels": labels})

    @staticmethod
    def label(values):
        return values


KERNELS = {"same": Same, "least": Least}
