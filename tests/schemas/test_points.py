import math

import pytest
from pydantic import ValidationError

from kinestream.errors import explain
from kinestream_schemas import Points


@pytest.mark.parametrize("name", ["t", "time", "timestamp"])
def test_a_lone_point_is_columns_of_one(name):
    points = Points.model_validate_json(f'{{"{name}": 0.5, "x": 4, "y": 5, "battery": 80}}')
    assert (points.t, points.x, points.y, points.z) == ([0.5], [4.0], [5.0], [])


def test_null_and_nan_are_kept():
    points = Points.model_validate_json('{"t": [0, 1], "x": [null, NaN], "y": [1, 2]}')
    assert points.x[0] is None
    assert math.isnan(points.x[1])


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("hello", "not JSON"),
        ("[1, 2]", "object"),
        ('{"X": 1, "Y": 2}', 'there is no "x"'),
        ('{"x": 1}', '"y" has 0'),
        ('{"x": [1, 2], "y": [1, 2]}', '"t" has 0'),
        ('{"t": [0, 1], "x": [1, 2], "y": [1]}', '"y" has 1'),
        ('{"t": "noon", "x": 1, "y": 2}', "t.0: Input should be a valid number"),
        ('{"t": NaN, "x": 1, "y": 2}', "finite"),
        ('{"x": true, "y": 2}', "x.0"),
        pytest.param(f'{{"x": {[0] * 10_001}}}', "at most 10000", id="too many"),
    ],
)
def test_a_bad_message_is_explained(message, reason):
    with pytest.raises(ValidationError) as raised:
        Points.model_validate_json(message)
    assert reason in explain(raised.value)
