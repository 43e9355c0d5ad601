import asyncio
import json
import os
import subprocess
import sys

import pytest
from PIL import Image

from kinestream.launcher.processes import free_port
from kinestream.launcher.systems import _stream_key
from kinestream.paths.samples import SHAPES
from tests.support.commands import complaint, get, results, run, started
from tests.support.drawings import GRID_LABELS, GRID_WALK, performance, write_csv, write_lessons

GRID_TABLE = """
    4.    4.    0.    0.    0.    0.    1.
    4.    5.    1.    0.    0.    0.    0.
    5.    5.    0.    0.    1.    0.    0.
    5.    5.    0.    0.    0.    0.    1.
    6.    5.    0.    0.    1.    0.    0.
    6.    4.    0.    0.    0.    1.    0.
    6.    3.    0.    0.    0.    1.    0.
    5.    3.    0.    1.    0.    0.    0.
    5.    3.    0.    0.    0.    0.    1.
    4.    3.    0.    1.    0.    0.    0.
    3.    3.    0.    1.    0.    0.    0.
    3.    4.    1.    0.    0.    0.    0.
    4.    4.    0.    0.    1.    0.    0.
    3.    4.    0.    1.    0.    0.    0.
    3.    5.    1.    0.    0.    0.    0.
    3.    6.    1.    0.    0.    0.    0.
    4.    6.    0.    0.    1.    0.    0.
"""[1:]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lessons(tmp_path / "lessons.csv")
    write_csv(tmp_path / "hand.csv", [((), performance(["star", "check"]))], "t,x,y")
    rows = zip(GRID_WALK.x, GRID_WALK.y, strict=True)
    (tmp_path / "walk.txt").write_text("".join(f"    {x:.0f}.    {y:.0f}.  \n" for x, y in rows))


def test_label_prints_the_table_and_draws_it(tmp_path):
    assert run("label", "walk.txt", "--table", "--plot", "walk.png").stdout == GRID_TABLE
    assert len(Image.open(tmp_path / "walk.png").getcolors(100_000)) > 100
    assert results("label", "walk.txt") == [{"stream": "walk", "labels": GRID_LABELS}]


def test_a_table_of_diagonals_for_one_file_or_for_the_library(tmp_path):
    (tmp_path / "diagonals.txt").write_text("X Y UR\n0 0 0\n1 1 1\n")
    (tmp_path / "slope.txt").write_text("0 0\n2 2\n5 2\n")
    assert results("label", "slope.txt", "--train", "diagonals.txt")[0]["labels"] == ["S", "UR", "R"]
    assert results("label", "slope.txt")[0]["labels"] == ["S", "U", "R"]
    results("teach", "--kind", "movements", "diagonals.txt")
    assert run("label", "slope.txt", "--table").stdout.split()[:8] == ["X", "Y", "UR", "U", "L", "R", "D", "N"]


def test_teach_recognize_export_forget_import(data):
    (taught,) = results("teach", "lessons.csv")
    assert (taught["added"], taught["where"]) == (15, str(data / "library.sqlite"))
    assert results("teach", "lessons.csv")[0]["added"] == 0
    assert [event["label"] for event in results("recognize", "hand.csv")] == ["star", "check"]

    results("library", "export", "all.json")
    assert results("library", "forget", "star")[0]["removed"] == 3
    assert {entry["label"] for entry in results("library", "list")} == set(SHAPES) - {"star"}
    assert results("library", "import", "all.json")[0]["library"] == taught["library"]


def test_a_flag_a_variable_and_a_stream_setting_mean_the_same(tmp_path):
    path = performance(["check"])
    write_csv(tmp_path / "screen.csv", [(("pad",), path.replace(t=1000 * path.t, y=-path.y))], "stream,t,x,y")
    results("teach", "lessons.csv")
    assert "--time-unit" in complaint("recognize", "screen.csv")

    variables = os.environ | {"KINESTREAM_Y_DOWN": "true"}
    (by_flag,) = results("recognize", "screen.csv", "--time-unit", "ms", env=variables)
    results("stream", "set", "p*", "--y-down", "--time-unit", "ms")
    (by_setting,) = results("recognize", "screen.csv")
    assert by_flag["label"] == "check"
    assert by_flag | {"library": ""} == by_setting | {"library": ""}


def test_one_bad_recording_teaches_nothing(tmp_path):
    (tmp_path / "dot.csv").write_text("label,t,x,y\ndot,0.5,1,1\n")
    assert "dot.csv as 'dot': it has only one point" in complaint("teach", "lessons.csv", "dot.csv")
    assert results("library", "list") == []


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("teach hand.csv", "--label"),
        ("teach --label a missing.csv", "missing.csv: No such file"),
        ("recognize hand.csv", "no gesture has been taught"),
        ("label hand.csv --max-gap -1", "max_gap"),
        ("label hand.csv --fields x", "--fields"),
        ("label hand.csv --data lessons.csv", "must be a folder"),
        ("library import hand.csv", "not a library export"),
        ("library export all.json", "there is no library"),
        ("library forget star", "no label or example"),
        ("stream set a", "give a setting"),
        ("publish hand.csv", "start `kinestream up`"),
        ("run matchr", "choose from"),
        ("up --services encoder,matchr", "no service 'matchr'; choose from"),
        ("tail --broker localhost", "HOST:PORT"),
        ("library list --broker 127.0.0.1:{port}", "cannot reach Kafka"),
        ("up --port 0 --broker 127.0.0.1:{port}", "cannot reach Kafka"),
    ],
)
def test_a_mistake_gets_one_line(arguments, reason):
    assert reason in complaint(*arguments.format(port=free_port()).split())


def test_an_export_to_a_place_that_cannot_hold_it_gets_one_line():
    results("fact", "cup", "--color", "white")
    assert "a folder that exists" in complaint("library", "export", "nowhere/all.json")
    assert "an ordinary file" in complaint("library", "export", ".")


@pytest.mark.parametrize(("java", "advice"), [(False, "Java 17"), (True, "needs Maven")])
def test_a_machine_without_java_or_maven_is_told_what_to_install(tmp_path, java, advice):
    if java:
        (tmp_path / "java").write_text("#!/bin/sh\necho 'openjdk version \"21.0.1\"'\n")
        (tmp_path / "java").chmod(0o755)
    bare = os.environ | {"PATH": str(tmp_path), "HOME": str(tmp_path), "XDG_CACHE_HOME": "", "KAFKA_HOME": ""}
    line = complaint("broker", env=bare)
    assert advice in line
    assert "apt install" in line


def test_the_demo_shows_every_service_and_stays_up_with_the_console():
    with started("demo", "--serve", "--port", 0) as demo:
        lines = [json.loads(demo.stdout.readline())]
        while "url" not in lines[-1]:
            lines.append(json.loads(demo.stdout.readline()))
        streams = json.loads(asyncio.run(get(f"{lines[-1]['url']}/v1/streams"))[1])
    assert (demo.returncode, {"hand", "camera", "table:object"} <= {stream["id"] for stream in streams}) == (0, True)
    events = " ".join(line["label"] for line in lines if "kind" in line)
    assert events == "circle zigzag star check triangle walk kick sit white rectangle drink"
    cup = {"object": "cup", "color": "white", "shape": "rectangle", "action": "drink", "score": 1}
    recalls = [(line["direction"], line["recalled"]) for line in lines if "cause" in line]
    assert recalls == [("forward", [cup]), ("backward", [cup])]


def test_a_piped_line_keeps_its_stream_id_whatever_it_holds():
    assert _stream_key(b'{"stream": "NaNo-1", "t": 0, "x": NaN, "y": 1}') == b"NaNo-1"


def test_up_reads_points_from_a_pipe():
    results("teach", "lessons.csv")
    messages = performance(["star", "check"])[:265].messages(1, end=False)  # it stops as the check ends
    lines = "oops\n" + "".join(json.dumps({"stream": "pipe"} | points.model_dump()) + "\n" for points in messages)
    done = run("up", "--stdin", "--port", 0, input=lines)
    assert [(e["stream"], e["label"]) for e in map(json.loads, done.stdout.splitlines())] == [
        ("pipe", "star"),
        ("pipe", "check"),
    ]
    assert "not JSON" in done.stderr


def test_up_runs_only_the_services_that_are_named():
    results("teach", "lessons.csv")
    with started("up", "--port", 0, "--services", "classifier, encoder") as up:
        url = json.loads(up.stdout.readline())["url"]
        status, page = asyncio.run(get(f"{url}/readyz"))
        assert (status, set(json.loads(page)) - {"gateway"}) == (200, {"encoder", "classifier"})
        results("publish", "hand.csv", "--fast")
        assert [event["label"] for event in results("tail", "--from-start", "--count", 2)] == ["star", "check"]
    assert up.returncode == 0


@pytest.mark.parametrize("arguments", ["-- library list", "library -- list"])
def test_the_command_is_loaded_wherever_its_name_stands(arguments):
    assert results(*arguments.split()) == []


NOT_FOR_A_TABLE = {"aiohttp", "aiokafka", "av", "matplotlib", "numba", "starlette"}


def loading(*arguments):
    return f"import kinestream.cli.main as m; m.make_app({arguments})"


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        (loading("--help"), {"numpy", "pydantic", "faust"}),
        (loading("library", "--help"), {"numpy", "pydantic", "faust"}),
        (loading("label"), NOT_FOR_A_TABLE),
        (loading("teach"), NOT_FOR_A_TABLE),
        (loading("library", "list"), NOT_FOR_A_TABLE),
        (loading("run", "labeler"), {"starlette", "faust", "numba", "av", "kinestream.engine"}),
        ("import kinestream.runtime.kafka.service, kinestream.stages.labeler.stage", {"numba", "scipy"}),
        ("import kinestream.gateway.server", {"numba", "onnxruntime"}),
    ],
)
def test_heavy_libraries_load_only_where_they_are_used(code, heavy):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert heavy & set(loaded.split()) == set()
