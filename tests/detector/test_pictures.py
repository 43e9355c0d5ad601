"""DSSD on single pictures."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kinestream import Engine, KinestreamError
from kinestream.stages.detector.shapes import shape_of
from kinestream.vision.masks import convex_hull, opened
from kinestream.vision.props import PAINTS, TEXTURES, Prop, texture
from tests.support.drawings import rng
from tests.support.props import WALL, shown

SHAPES = {3: "triangle", 4: "rectangle", 5: "polygon", 6: "polygon", 7: "polygon", 8: "circle", 40: "circle"}


@pytest.fixture(params=["dinov2", "contrast"])
def detector(request):
    if request.param == "dinov2":
        request.getfixturevalue("model")
    return Engine(saliency=request.param)


def covered(prop, *pose, size=(240, 320)):
    return Prop("white", prop.edges, prop.radius, prop.width).draw(np.zeros((*size, 3), np.uint8), *pose)[..., 0] > 127


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.usefixtures("model")
@settings(max_examples=20)
@given(st.sampled_from(list(PAINTS)), st.sampled_from(list(SHAPES)), st.sampled_from(TEXTURES), st.integers(0, 999))
def test_a_drawn_shape_at_any_angle_on_any_texture(color, edges, pattern, seed):
    random = rng(seed)
    prop, pose = Prop(color, edges, random.uniform(0.2, 0.33)), random.uniform([0.45, 0.4, 0], [0.9, 0.6, 6.3])
    base = (190, 200, 180) if sum(PAINTS[color]) < 400 else (60, 80, 75)
    found = Engine().detect(prop.draw(texture(pattern, random, base), *pose))
    assert (found.color, found.shape, found.method) == (color, SHAPES[edges], "dinov2")
    assert overlap(found.mask, covered(prop, *pose)) > 0.9


@pytest.mark.parametrize("color", ["white", "black", "orange"])
def test_the_arm_is_left_out(detector, color):
    prop = Prop(color, 4, radius=0.22, width=0.65, held=True)
    found = detector.detect(prop.draw(WALL, 0.55, 0.55, 0.4))
    assert found.label == f"{color} rectangle"
    assert overlap(found.mask, covered(prop, 0.55, 0.55, 0.4)) > 0.8


def test_the_mask_has_the_image_s_size_and_the_box_is_in_shares(detector):
    prop, wall = Prop("blue", 4, radius=0.1 * 2**0.5), np.full((1500, 1000, 3), 200, np.uint8)
    found = detector.detect(prop.draw(wall, 0.4, 0.7))
    assert overlap(found.mask, covered(prop, 0.4, 0.7, size=(1500, 1000))) > 0.9
    np.testing.assert_allclose(list(found.box.model_dump().values()), [0.45, 0.2, 0.3, 0.2], atol=0.015)
    assert detector.detect(shown(Prop("white", 3))[..., 1]).label == "white triangle"


def test_an_empty_scene_has_no_object(detector):
    y, x = np.mgrid[:240, :320]
    plain = [0 * x, 40 + x / 2, 200 - ((x - 160) ** 2 + (y - 120) ** 2) / 400, np.where(y > 160, 90, 190)]
    scenes = [np.clip(level + rng().normal(0, 2, x.shape), 0, 255).astype(np.uint8) for level in plain]
    scenes += [texture(name, rng(), (150, 140, 130)) for name in ("grain", "stripes", "wood", "bricks")]
    assert list(map(detector.detect, scenes)) == [None] * 8


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 30), st.integers(0, 99))
@example(1, 1, 1, 0)
@example(1, 900, 5, 0)
def test_any_picture_gives_an_object_or_none(height, width, grain, seed):
    coarse = rng(seed).integers(0, 256, (height // grain + 1, width // grain + 1, 3), dtype=np.uint8)
    found = Engine(saliency="contrast").detect(coarse.repeat(grain, 0).repeat(grain, 1)[:height, :width])
    assert found is None or (found.mask.shape == (height, width) and 0 <= found.score <= 1)


def test_what_is_no_picture_is_refused():
    with pytest.raises(KinestreamError, match="uint8"):
        Engine(saliency="contrast").detect(np.zeros((9, 9, 3)))


@given(st.sampled_from(list(SHAPES)), st.floats(0.2, 0.45), st.floats(0.6, 1), st.integers(0, 23), st.booleans())
def test_edges_are_counted_under_a_slant_and_along_the_axes(edges, radius, width, turn, rounded):
    mask = covered(Prop("white", edges, radius, width), 0.66, 0.5, turn * np.pi / 12)
    assert shape_of(convex_hull(opened(mask, 2) if rounded else mask)) == SHAPES[edges]
