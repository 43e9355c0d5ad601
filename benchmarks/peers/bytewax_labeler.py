"""A labeler in Bytewax, with recovery each second: bytewax_labeler KERNEL FOLDER"""

import sys
from datetime import timedelta
from pathlib import Path

import bytewax.operators as op
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main

from peers.kernels import KERNELS
from peers.settings import BROKER, CONSUMER, GATHERING, PREFIX, PRODUCER

KERNEL, FOLDER = KERNELS[sys.argv[1]], Path(sys.argv[2])


def follow(state, record):
    return KERNEL.follow(state, record.key.decode(), record.value)


def label(batch):
    values = KERNEL.label([reading for _, reading in batch])
    return [KafkaSinkMessage(stream, value) for (stream, _), value in zip(batch, values, strict=True)]


flow = Dataflow("labeler")
source = KafkaSource([BROKER], [f"{PREFIX}.trajectories"], batch_size=1000, add_config=CONSUMER | GATHERING)
keyed = op.key_on("key", op.input("read", flow, source), lambda record: record.key.decode())
labelled = op.flat_map_batch("label", op.stateful_map("follow", keyed, follow), label)
op.output("write", labelled, KafkaSink([BROKER], f"{PREFIX}.movements", add_config=PRODUCER))

init_db_dir(FOLDER, 1)
cli_main(flow, epoch_interval=timedelta(seconds=1), recovery_config=RecoveryConfig(FOLDER, timedelta(0)))
