"""The saliency methods: a user's own model, the execution providers, and the download of DINOv2."""

import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from kinestream import Engine, KinestreamError
from kinestream.vision.props import Prop
from tests.support.commands import run
from tests.support.props import BALL, CUP, WALL, shown


def redness_model(file, side, last="Identity", channels=1):
    """Its logit is how much redder than green a pixel is."""
    weights = np.tile(np.float32([4, -4, 0]).reshape(1, 3, 1, 1), (channels, 1, 1, 1))
    graph = helper.make_graph(
        [helper.make_node("Conv", ["image", "w", "b"], ["logits"]), helper.make_node(last, ["logits"], ["map"])],
        "redness",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, side, side])],
        [helper.make_tensor_value_info("map", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weights, "w"), numpy_helper.from_array(np.float32([-5] * channels), "b")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), file)
    return file


@pytest.mark.parametrize(("side", "last"), [(96, "Identity"), ("any", "Sigmoid")])
def test_a_model_of_one_s_own_decides_what_is_salient(tmp_path, side, last):
    engine = Engine(saliency=redness_model(tmp_path / "red.onnx", side, last), provider="CPUExecutionProvider")
    large = Prop("white", 4, radius=0.35).draw(WALL, 0.45, 0.5)
    found = engine.detect(BALL.draw(large, 1.05, 0.3))
    assert (found.label, found.method) == ("red circle", "red.onnx")
    assert engine.detect(large) is None


def test_a_model_or_a_provider_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "text.onnx").write_text("no model")
    for options, reason in (
        ({"saliency": "u2net"}, "there is no file u2net"),
        ({"saliency": tmp_path / "text.onnx"}, "text.onnx is no saliency model"),
        ({"saliency": redness_model(tmp_path / "two.onnx", 32, channels=2)}, "gives one map"),
        ({"provider": "abacus"}, "no provider 'abacus', only .*cpu"),
    ):
        with pytest.raises(KinestreamError, match=reason):
            Engine(**options).detect(WALL)


@pytest.mark.usefixtures("model")
def test_the_graph_in_floats_for_other_providers_agrees_with_the_one_in_8_bits(monkeypatch):
    from kinestream.stages.detector import dinov2, transformer

    quantized = dinov2.Dinov2Saliency(dinov2.published_weights(), "cpu")(shown(CUP))
    monkeypatch.setattr(transformer, "CPU", "another")
    exact = dinov2.Dinov2Saliency(dinov2.published_weights(), "cpu")(shown(CUP))
    assert 0.98 < np.corrcoef(quantized.ravel(), exact.ravel())[0, 1] < 1


class Refusing(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.paths.append(self.path)
        self.send_error(403)


def test_a_failed_download_is_said_once_and_each_event_names_the_method(tmp_path):
    for name, prop in (("cup.png", CUP), ("ball.jpg", BALL)):
        Image.fromarray(shown(prop)).save(tmp_path / name)
    with HTTPServer(("127.0.0.1", 0), Refusing) as hub:
        hub.paths = []
        Thread(target=hub.serve_forever, daemon=True).start()
        kept = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        elsewhere = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path), "no_proxy": "*"}
        done = run("recognize", "cup.png", "ball.jpg", cwd=tmp_path, env=kept | elsewhere)
        hub.shutdown()
    assert hub.paths == ["/facebook/dinov2-small/resolve/ed25f3a31f01632728cabb09d1542f84ab7b0056/model.safetensors"]
    assert done.stderr.count("could not download") == 1
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(e["label"], e["method"]) for e in events] == [("white rectangle", "contrast"), ("red circle", "contrast")]


def test_onnxruntime_is_told_to_report_nothing_before_it_is_loaded():
    code = "import os, sys, kinestream.stages.detector; "
    code += "print(os.getenv('ORT_DISABLE_TELEMETRY'), 'onnxruntime' in sys.modules)"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split() == ["1", "False"]
