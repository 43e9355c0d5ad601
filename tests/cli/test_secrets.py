import pytest
from typer.main import get_command

from kinestream.cli.main import make_app
from kinestream.errors import InputError

RUN = get_command(make_app()).commands["run"]


def parsed(*flags):
    return RUN.make_context("run", ["gateway", *flags]).params


@pytest.mark.parametrize("name", ["token", "read_token", "password"])
def test_a_secret_comes_from_a_file_unless_it_is_given(name, tmp_path, monkeypatch):
    assert parsed()[name] is None
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbffrom a file \r\n")
    monkeypatch.setenv(f"KINESTREAM_{name.upper()}_FILE", str(tmp_path / "secret"))
    assert parsed()[name] == "from a file "
    monkeypatch.setenv(f"KINESTREAM_{name.upper()}", "given")
    assert parsed()[name] == "given"


@pytest.mark.parametrize(("content", "reason"), [(None, "No such file"), (b"\n", "empty"), (b"\xff\xfe", "not UTF-8")])
def test_a_file_with_no_secret_is_refused_and_not_quoted(content, reason, tmp_path, monkeypatch):
    if content:
        (tmp_path / "hunter2").write_bytes(content)
    monkeypatch.setenv("KINESTREAM_TOKEN_FILE", str(tmp_path / "hunter2"))
    with pytest.raises(InputError, match=f"KINESTREAM_TOKEN_FILE.*{reason}") as refusal:
        parsed()
    assert "hunter2" not in str(refusal.value)
