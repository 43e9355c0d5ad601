import asyncio
import json
import os
from tempfile import TemporaryDirectory

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
# The tests start some two hundred short-lived processes, which should neither compile our source nor warm up a JIT.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
os.environ.setdefault("TEST_SCRATCH", (SCRATCH := TemporaryDirectory()).name)

import pytest
from hypothesis import HealthCheck, settings

from kinestream import KinestreamError
from kinestream.launcher.kafka_distribution import java_command
from kinestream.stages.detector.saliency import saliency_named
from tests.support import commands
from tests.support.drawings import SHAPES, taught

pytest_plugins = ["tests.support.clusters"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

for variable in [name for name in os.environ if name.startswith("KINESTREAM_")]:
    del os.environ[variable]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker runs all that needs Kafka, so that there is one broker."""
    for item in items:
        if "broker" in item.fixturenames or "[kafka" in item.name:
            item.add_marker(pytest.mark.xdist_group("kafka"))


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    """Every command's default data folder, so that no test touches the user's own."""
    monkeypatch.setenv("KINESTREAM_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture(scope="session")
def engine():
    """Knows the sample shapes. Do not teach it more."""
    return taught(SHAPES)


@pytest.fixture(scope="session")
def kafka_jars():
    try:
        asyncio.run(java_command())
    except KinestreamError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no Kafka: {error}")


@pytest.fixture(scope="session")
def broker(kafka_jars, tmp_path_factory):
    """The address of a real Apache Kafka, started by `kinestream broker`."""
    folder = tmp_path_factory.mktemp("broker")
    with commands.started("broker", "--data", folder, "--port", 0, log=folder / "log") as process:
        line = process.stdout.readline()
        assert line, (folder / "log").read_text()
        yield json.loads(line)["broker"]


@pytest.fixture(scope="session")
def model():
    """The detector's network is in the cache."""
    if saliency_named("dinov2", "cpu").name != "dinov2":
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the model could not be downloaded from Hugging Face")
