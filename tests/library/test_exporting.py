"""An export never costs a backup or a library."""

import json

import pytest

from kinestream.paths.samples import SHAPES
from tests.support.commands import PATIENCE_S, complaint, results
from tests.support.drawings import taught
from tests.support.forks import run_forked


@pytest.fixture
def backup(data, tmp_path):
    taught({"star": SHAPES["star"]}, data)
    (tmp_path / "backups").mkdir()
    results("library", "export", file := tmp_path / "backups" / "backup.json")
    good = file.read_bytes()
    yield file
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], good)


def test_a_mistyped_folder_or_prefix_or_an_empty_database_replaces_nothing(backup, tmp_path, data):
    assert "no library" in complaint("library", "export", backup, "--data", tmp_path / "mistyped")
    assert "no library" in complaint("library", "export", backup.with_name("new.json"), "--prefix", "mistyped")
    assert not (tmp_path / "mistyped").exists()
    (data / "library.sqlite").write_bytes(b"")
    assert "no library" in complaint("library", "export", backup)


def test_a_library_that_is_empty_goes_only_to_a_new_file(backup, tmp_path):
    results("library", "forget", "star")
    assert "is empty" in complaint("library", "export", backup)
    results("library", "export", tmp_path / "empty.json")
    assert json.loads((tmp_path / "empty.json").read_text())["entries"] == []


def test_a_database_is_not_exported_onto(backup, data, tmp_path):
    taught({"circle": SHAPES["circle"]}, tmp_path / "other")
    (tmp_path / "link").symlink_to(data / "library.sqlite")
    for target in (data / "library.sqlite", tmp_path / "link", data / "broker.json"):
        assert "own files" in complaint("library", "export", target)
    assert "is a database" in complaint("library", "export", tmp_path / "other" / "library.sqlite")
    assert len(results("library", "list")) == len(results("library", "list", "--data", tmp_path / "other")) == 3


def test_the_last_sound_copy_of_a_damaged_entry_is_kept_and_mends_it(backup, data):
    file = data / "library.sqlite"
    file.write_bytes(file.read_bytes().replace(b'"t":[0.0,', b'"t":[0.1,', 1))
    done = run_forked(["library", "export", backup], PATIENCE_S)
    assert (done.returncode, "sound copy" in done.stderr) == (1, True)
    assert results("library", "import", backup)[0]["added"] == 1
    results("library", "export", backup)


def test_a_full_disk_leaves_no_temporary_file(backup):
    small_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    done = run_forked(["library", "export", backup], PATIENCE_S, prelude=small_disk)
    assert (done.returncode, f"cannot export to {backup}" in done.stderr) == (1, True)
