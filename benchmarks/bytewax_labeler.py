"""The peer on Kafka: a labeler in Bytewax, with recovery on. It takes the larger axis, and validates nothing."""

import os

import bytewax.operators as op
import orjson
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow

BROKER, PREFIX = os.environ["BROKER"], os.environ["PREFIX"]


def label(last, record):
    points = orjson.loads(record.value)
    t, xs, ys = (value if isinstance(value, list) else [value] for value in (points["t"], points["x"], points["y"]))
    labels = []
    for x, y in zip(xs, ys, strict=True):
        if last is None:
            labels.append("S")
        else:
            dx, dy = x - last[0], y - last[1]
            labels.append("N" if dx == dy == 0 else "LR"[dx > 0] if abs(dx) > abs(dy) else "DU"[dy > 0])
        last = x, y
    return last, KafkaSinkMessage(record.key, orjson.dumps({"stream": record.key.decode(), "t": t, "labels": labels}))


flow = Dataflow("labeler")
records = op.input("read", flow, KafkaSource([BROKER], [f"{PREFIX}.trajectories"], batch_size=1000))
labelled = op.stateful_map("label", op.key_on("key", records, lambda record: record.key.decode()), label)
op.output("write", op.key_rm("unkey", labelled), KafkaSink([BROKER], f"{PREFIX}.movements"))
