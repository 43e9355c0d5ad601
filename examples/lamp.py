"""A lamp that obeys gestures, through a plain Kafka client. It imports nothing from Kinestream.

A star turns it up, a circle turns it down, and a zigzag switches it off and ends the program.
"""

import argparse
import asyncio
import csv
import json
from pathlib import Path

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaConnectionError

STREAM = b"remote-control"
PERCENT = {"star": 100, "circle": 30, "zigzag": 0}


async def publish(file: Path, broker: str, prefix: str) -> None:
    """One point in each record, as a sensor sends them. The key is the stream's id."""
    with file.open(newline="") as table:
        points = [{name: float(row[name]) for name in "txy"} for row in csv.DictReader(table)]
    async with AIOKafkaProducer(bootstrap_servers=broker, enable_idempotence=True) as producer:
        for message in [*points, {"end": True}]:
            await producer.send(f"{prefix}.trajectories", json.dumps(message).encode(), key=STREAM)


async def obey(consumer: AIOKafkaConsumer) -> None:
    obeyed = set()  # delivery is at least once
    async for record in consumer:
        if record.key != STREAM:
            continue
        event = json.loads(record.value)
        if record.topic.endswith(".dead-letters"):
            raise SystemExit(f"The {event['service']} says: {event['reason']}")
        if event["label"] in PERCENT and event["id"] not in obeyed:
            obeyed.add(event["id"])
            print(f"{event['label']}: the lamp is at {PERCENT[event['label']]}%", flush=True)
            if not PERCENT[event["label"]]:
                return


async def main(file: Path, broker: str, prefix: str) -> None:
    consumer = AIOKafkaConsumer(f"{prefix}.recognitions", f"{prefix}.dead-letters", bootstrap_servers=broker)
    try:
        await consumer.start()
        await consumer.seek_to_end()  # before publishing, so that no event is missed
        await publish(file, broker, prefix)
        await obey(consumer)
    except KafkaConnectionError:
        raise SystemExit(f"No Kafka answers at {broker}; start `kinestream up --broker local`") from None
    finally:
        await consumer.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).with_name("hand.csv"), help="t, x and y")
    parser.add_argument("--broker", default="127.0.0.1:9092")
    parser.add_argument("--prefix", default="kinestream")
    asyncio.run(main(**vars(parser.parse_args())))
