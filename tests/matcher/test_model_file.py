"""What the key of a saved model covers."""

import sys
from pathlib import Path

import pytest

import kinestream
from kinestream.stages.matcher import model_file, training
from kinestream.stages.matcher.methods import METHODS
from tests.support.footage import action_engine


def test_the_key_covers_every_file_of_ours_that_runs_during_a_fit():
    clips, ran = dict([next(iter(action_engine().library.clips.items()))]), set()
    for cache in (training.model_of, training._cached_features, training._synthetic_clips):
        cache.cache_clear()
    sys.setprofile(lambda frame, *_: ran.add(frame.f_globals.get("__name__", "")))
    try:
        training.model_of(clips, METHODS["fused"])
    finally:
        sys.setprofile(None)
    ours = {module for module in ran if module.startswith("kinestream")}
    assert "kinestream.vision.stick_figure" in ours
    assert ours <= model_file.keyed_sources().keys()


def test_the_key_covers_constants_and_kernels_but_not_the_demo():
    covered = model_file.keyed_sources().keys()
    assert {"kinestream_schemas.names", "kinestream.kernel", "kinestream.stages.matcher.interest_points"} <= covered
    assert not {"kinestream.vision.figures", "kinestream.vision.props", "kinestream.paths.samples"} & covered


@pytest.mark.parametrize(("edited", "fits"), [("vision/figures.py", 1), ("vision/stick_figure.py", 2)])
def test_only_an_edit_that_can_change_the_model_refits_it(edited, fits, tmp_path, monkeypatch):
    clips, fitted, read_text = action_engine().library.clips, [], Path.read_text
    model, source = training.model_of(clips, METHODS["fused"]), Path(kinestream.__file__).parent / edited
    assert source.exists()

    def start():
        model_file.load_or_fit(tmp_path / "fused.npz", clips, lambda: fitted.append(1) or model)

    monkeypatch.setattr(model_file, "_code_digest", model_file._code_digest.__wrapped__)
    start()
    monkeypatch.setattr(Path, "read_text", lambda file, *rest: read_text(file, *rest) + "# edited" * (file == source))
    start()
    assert len(fitted) == fits


def test_a_source_that_cannot_be_found_is_an_error(monkeypatch):
    monkeypatch.setattr(training, "__name__", "kinestream.stages.matcher.moved")
    with pytest.raises(ModuleNotFoundError, match="moved"):
        model_file.keyed_sources()
