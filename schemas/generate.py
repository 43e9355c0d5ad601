"""Writes asyncapi.yaml and json/ from the models. Run it with `make schemas`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from kinestream_schemas.frames import HEADERS as FRAME_HEADERS
from kinestream_schemas.frames import Frame
from kinestream_schemas.library import Export
from kinestream_schemas.origins import ORIGIN_HEADER
from kinestream_schemas.topics import DEFAULT_PARTITIONS, DEFAULT_PREFIX, FRAMES, TOPICS, Topic

DIALECT = "https://json-schema.org/draft/2020-12/schema"
JSON_TOPICS = [topic for topic in TOPICS.values() if topic is not FRAMES]
SENT_BY_USERS = {"trajectories", "frames", "library"}


def cloud_event(event_type: str, subject: str) -> dict[str, str]:
    return {
        "content-type": "application/json",
        "ce_specversion": "1.0",
        "ce_id": "The event's id",
        "ce_type": f"kinestream.{event_type}",
        "ce_source": "/kinestream/streams/<stream>",
        "ce_subject": subject,
        "ce_time": "`received`, as an RFC 3339 date",
    }


HEADERS: dict[str, Mapping[str, str | None]] = {
    "frames": {name: Frame.model_fields[name].description for name in FRAME_HEADERS},
    "spikes": {ORIGIN_HEADER: "service/partition/offset/index/received_ms"},
    "recognitions": cloud_event("recognition.<kind>", "The label"),
    "associations": cloud_event("association.<direction>", "The first object recalled"),
}


def channel(topic: Topic[BaseModel]) -> dict[str, Any]:
    key = "commit/<change>" if topic.name == "library" else "The stream id"
    message: dict[str, Any] = {
        "payload": {"$ref": f"#/components/schemas/{topic.model.__name__}"},
        "bindings": {"kafka": {"key": {"type": "string", "description": key}}},
    }
    if topic is FRAMES:
        picture = {"type": "string", "format": "binary", "description": "A JPEG or PNG file"}
        message |= {"contentType": "image/jpeg", "payload": picture}
    if headers := HEADERS.get(topic.name):
        properties = {name: {"type": "string", "description": text} for name, text in headers.items()}
        message["headers"] = {"type": "object", "properties": properties}
    config: dict[str, Any] = {"cleanup.policy": [topic.config["cleanup.policy"]]}
    config |= {name: int(value) for name, value in topic.config.items() if name.startswith("retention.")}
    return {
        "address": topic.under(DEFAULT_PREFIX),
        "messages": {topic.model.__name__: message},
        "bindings": {"kafka": {"partitions": topic.partitions or DEFAULT_PARTITIONS, "topicConfiguration": config}},
    }


def operation(topic: Topic[BaseModel]) -> dict[str, Any]:
    return {
        "action": "receive" if topic.name in SENT_BY_USERS else "send",
        "channel": {"$ref": f"#/channels/{topic.name}"},
        "messages": [{"$ref": f"#/channels/{topic.name}/messages/{topic.model.__name__}"}],
    }


def draft_7(node: Any) -> Any:
    """AsyncAPI's schemas extend draft 7, which writes a tuple's `prefixItems` as `items`."""
    if isinstance(node, dict):
        return {"items" if key == "prefixItems" else key: draft_7(value) for key, value in node.items()}
    return [draft_7(item) for item in node] if isinstance(node, list) else node


def asyncapi() -> dict[str, Any]:
    schemas: dict[str, Any] = {}
    for topic in JSON_TOPICS:
        schema = draft_7(topic.model.model_json_schema(ref_template="#/components/schemas/{model}"))
        schemas |= schema.pop("$defs", {}) | {topic.model.__name__: schema}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Kinestream", "version": "1", "license": {"name": "Apache-2.0"}},
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "127.0.0.1:9092", "protocol": "kafka"}},
        "channels": {name: channel(topic) for name, topic in TOPICS.items()},
        "operations": {name: operation(topic) for name, topic in TOPICS.items()},
        "components": {"schemas": schemas},
    }


def documents() -> dict[str, str]:
    """The text of each generated file, by its path under this folder."""
    models = {topic.name: topic.model for topic in JSON_TOPICS} | {"library-export": Export}
    return {"asyncapi.yaml": yaml.safe_dump(asyncapi(), sort_keys=False)} | {
        f"json/{name}.json": json.dumps({"$schema": DIALECT} | model.model_json_schema(), indent=2) + "\n"
        for name, model in models.items()
    }


if __name__ == "__main__":
    for name, text in documents().items():
        path = Path(__file__).parent / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
