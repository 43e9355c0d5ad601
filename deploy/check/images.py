"""An image is a folder laid over this machine's /usr, which stands in for the base image."""

import asyncio
import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from deploy.check.files import ROOT, instructions
from kinestream.launcher.kafka_distribution import java_command

BORROWED = ("alternatives", "hosts", "java*", "ld.so.cache", "pip.conf", "resolv.conf", "ssl")  # from /etc
BUILD_VARIABLES = ("HF_HUB_", "PIP_", "SSL_", "REQUESTS_", "HTTPS_PROXY")  # how this machine reaches the internet
NOBODY = "65534:65534"

# What Apache's image does at start. Its wrapper, which turns variables into settings, is in Kafka's own jar.
KAFKA_START = """
java -cp '/libs/*' kafka.docker.KafkaDockerWrapper setup \
  --default-configs-dir /defaults --mounted-configs-dir /defaults --final-configs-dir /tmp
exec java -Xmx1g -cp '/libs/*' kafka.Kafka /tmp/server.properties
"""


@dataclass
class Image:
    root: Path
    environment: dict[str, str] = field(default_factory=lambda: {"PATH": "/usr/bin"})
    user: str = "0:0"
    workdir: str = "/"
    entrypoint: list[str] = field(default_factory=list)

    def sandbox(self, environment: Mapping[str, str], mounts: Iterable[str] = (), writable: bool = False) -> list[str]:
        """The start of a command line that runs in it. `mounts` are bubblewrap's options."""
        line = ["bwrap", "--bind", str(self.root), "/", "--dev", "/dev", "--proc", "/proc"]
        for path in ("/usr", "/bin", "/lib", "/lib64", "/sys", *(p for n in BORROWED for p in Path("/etc").glob(n))):
            line += ["--ro-bind", str(path), str(path)]
        line += [*mounts, *([] if writable else ["--remount-ro", "/"]), "--chdir", self.workdir, "--clearenv"]
        for name, value in {**self.environment, **environment}.items():
            line += ["--setenv", name, value]
        user, group = self.user.split(":")
        return [*line, "setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"]

    def inside(self, path: str) -> Path:
        return self.root / Path(self.workdir, path).relative_to("/")


def built(folder: Path) -> Image:
    """Runs the Dockerfile's steps."""
    stages: dict[str, Image] = {}
    outside = {name: value for name, value in os.environ.items() if name.startswith(BUILD_VARIABLES)}
    for verb, rest in instructions():
        words = shlex.split(rest)
        match verb:
            case "FROM":
                image = _empty(folder / f"stage-{len(stages)}")
                if parent := stages.get(words[0]):
                    shutil.copytree(parent.root, image.root, dirs_exist_ok=True)
                    image = replace(parent, root=image.root, environment=dict(parent.environment))
                stages[words[2] if words[1:] else "last"] = image
            case "ENV":
                pairs = (word.replace("$PATH", image.environment["PATH"]).partition("=") for word in words)
                image.environment |= {name: value for name, _, value in pairs}
            case "WORKDIR":
                image.workdir = rest
                image.inside(".").mkdir(parents=True, exist_ok=True)
            case "COPY":
                _copy(words, image, stages)
            case "RUN":
                subprocess.run([*image.sandbox(outside, writable=True), "sh", "-c", rest], check=True)
            case "USER":
                image.user = rest
            case "ENTRYPOINT":
                image.entrypoint = json.loads(rest)
            case "EXPOSE" | "CMD":
                pass
            case _:
                raise ValueError(f"this check does not know the Dockerfile's {verb}")
    return image


def stand_ins(folder: Path) -> dict[str, Image]:
    """By image name: the Kafka that `kinestream broker` runs, and this machine's Prometheus."""
    kafka = replace(_empty(folder / "kafka"), user=NOBODY, entrypoint=["sh", "-c", KAFKA_START])
    shutil.copytree(Path(asyncio.run(java_command())[-1]).parent, kafka.inside("/libs"))
    kafka.inside("/defaults").mkdir()
    for name in ("server.properties", "log4j2.yaml", "tools-log4j2.yaml"):
        kafka.inside(f"/defaults/{name}").touch()
    prometheus = replace(_empty(folder / "prometheus"), user=NOBODY, entrypoint=["prometheus"])
    for image, data in ((kafka, "/var/lib/kafka/data"), (prometheus, "/prometheus")):
        image.inside(data).mkdir(parents=True)
        os.chown(image.inside(data), *map(int, NOBODY.split(":")))
    return {"apache/kafka": kafka, "prom/prometheus": prometheus}


def _empty(root: Path) -> Image:
    for name in ("tmp", "etc"):
        (root / name).mkdir(parents=True)
    return Image(root)


def _copy(words: list[str], image: Image, stages: Mapping[str, Image]) -> None:
    stage = stages[words.pop(0).removeprefix("--from=")] if words[0].startswith("--") else None
    target = image.inside(words[-1])
    for source in (stage.inside(word) if stage else ROOT / word for word in words[:-1]):
        if source.is_dir():
            ignore = None if stage else shutil.ignore_patterns("__pycache__")
            shutil.copytree(source, target, symlinks=True, ignore=ignore, dirs_exist_ok=True)
        else:
            shutil.copy(source, target)
