import json
import runpy
from pathlib import Path

import jsonschema
import pytest
import yaml

from kinestream_schemas.topics import TOPICS
from tests.support.drawings import performance

FOLDER = Path(__file__).parents[2] / "schemas"


def schema(name):
    return json.loads((FOLDER / "json" / f"{name}.json").read_text())


def test_generated_files_are_current():
    documents = runpy.run_path(str(FOLDER / "generate.py"))["documents"]()
    on_disk = {str(f.relative_to(FOLDER)): f.read_text() for f in [FOLDER / "asyncapi.yaml", *FOLDER.glob("json/*")]}
    assert on_disk == documents, "run `make schemas`"


def test_every_asyncapi_reference_resolves():
    document = yaml.safe_load((FOLDER / "asyncapi.yaml").read_text())

    def references(node):
        if isinstance(node, dict):
            yield from [node["$ref"]] if "$ref" in node else references(list(node.values()))
        elif isinstance(node, list):
            for item in node:
                yield from references(item)

    for reference in references(document):
        node = document
        for step in reference.split("/")[1:]:
            node = node[step]
    assert {channel["address"] for channel in document["channels"].values()} == {f"kinestream.{t}" for t in TOPICS}


@pytest.mark.parametrize(
    "message", [{"t": 0.5, "x": 4, "y": 5}, {"t": [0, 1], "x": [1, None], "y": [1, 2], "stroke": 1}, {"end": True}]
)
def test_the_schema_admits_documented_messages(message):
    jsonschema.validate(message, schema("trajectories"))


def test_the_schema_refuses_text_for_a_coordinate():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"x": "4", "y": 5}, schema("trajectories"))


def test_a_real_event_fits_its_schema(engine):
    (event,) = engine.recognize(performance(["star"]))
    jsonschema.validate(json.loads(event.model_dump_json()), schema("recognitions"))
