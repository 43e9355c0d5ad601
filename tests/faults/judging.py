"""Compares what a system published with an offline run."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from confluent_kafka import Consumer, TopicPartition

from kinestream import Trajectory
from kinestream_schemas.names import OBJECT_SUFFIX

TOPICS = "recognitions", "associations", "movements", "dead-letters"


@dataclass
class Tally:
    expected: int = 0
    missing: list = field(default_factory=list)
    wrong: list = field(default_factory=list)  # not expected, not as expected, or not as it was the first time
    repeated: int = 0


class Judge:
    def __init__(self, engine, sensors):
        self.kinds, self._expected = Counter(), {topic: {} for topic in TOPICS}
        for recording in sensors.recordings():
            for event in engine.recognize(recording):
                self.kinds[event.kind + " of a held object" * event.stream.endswith(OBJECT_SUFFIX)] += 1
                for topic, made in (("recognitions", event), ("associations", engine.associate(event))):
                    self._expected[topic] |= (
                        {made.id: json.loads(made.model_dump_json(exclude_none=True))} if made else {}
                    )
            if isinstance(recording, Trajectory):
                places = ((recording.stream, t) for t in recording.t.tolist())
                self._expected["movements"] |= zip(places, engine.label(recording), strict=True)
        spoilt = [(service, payload) for payload in sensors.spoilt for service in ("labeler", "encoder")]
        self._expected["dead-letters"] = dict.fromkeys(spoilt)
        self._first = defaultdict(dict)
        self._tallies = {topic: Tally(len(expected)) for topic, expected in self._expected.items()}

    def read(self, client, prefix, ends):
        """`ends` gives the end offsets of a topic."""
        consumer = Consumer(client | {"group.id": "judge", "enable.auto.commit": False})
        for topic in TOPICS:
            name = f"{prefix}.{topic}"
            unread = {number: end for number, end in ends(name).items() if end}
            consumer.assign([TopicPartition(name, number, 0) for number in unread])
            while unread:
                for record in (record for record in consumer.consume(10_000, 0.1) if not record.error()):
                    self._take(topic, record.value())
                    if record.offset() + 1 == unread.get(record.partition()):
                        del unread[record.partition()]
        consumer.close()
        for topic, tally in self._tallies.items():
            tally.missing = [
                self._expected[topic][key] or key for key in self._expected[topic].keys() - self._first[topic].keys()
            ]
        return self._tallies

    def _take(self, topic, value):
        fields, tally = json.loads(value), self._tallies[topic]
        if topic == "movements":
            if fields["stream"].endswith(OBJECT_SUFFIX) or not fields["t"]:
                return
            key, content = (fields["stream"], fields["t"][0]), fields["labels"][0]
        elif topic == "dead-letters":
            key, content = (fields["service"], fields["payload"]), None
        else:
            key, content = fields["id"], {name: item for name, item in fields.items() if name != "received"}
        tally.repeated += key in self._first[topic]
        if (
            self._first[topic].setdefault(key, hash(value)) != hash(value)
            or self._expected[topic].get(key, "") != content
        ):
            tally.wrong.append(fields)
