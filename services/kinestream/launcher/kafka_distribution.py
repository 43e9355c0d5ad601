"""Finds Java and Apache Kafka's jars, fetching the jars once with Maven."""

import logging
import os
import re
import shutil
from asyncio.subprocess import PIPE, STDOUT
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from kinestream.errors import BrokerError
from kinestream.launcher.processes import child

KAFKA_VERSION = "4.4.0"  # The same as in docker-compose.yml.
MIN_JAVA_VERSION = 17  # The oldest that Kafka 4's broker runs on.
COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
INSTALL_JAVA = "install it (apt install openjdk-17-jre-headless, or brew install openjdk)"
INSTALL_MAVEN = "install it (apt install maven, or brew install maven), or set KAFKA_HOME to an unpacked Kafka"

log = logging.getLogger(__name__)


async def java_command() -> list[str]:
    """The start of a command line that runs one of Kafka's classes."""
    return [await _java(), "-cp", str(await _jars() / "*")]


async def output_of(command: list[str], cwd: Path | None = None) -> tuple[bool, str]:
    """Runs a command. Returns whether it succeeded, and what it printed."""
    async with child(command, stdout=PIPE, stderr=STDOUT, cwd=cwd) as process:
        printed, _ = await process.communicate()
    return process.returncode == 0, printed.decode(errors="replace").strip()


async def _java() -> str:
    java = shutil.which("java")
    version = re.search(r'version "(\d+)', (await output_of([java, "-version"]))[1]) if java else None
    if java is None or version is None or int(version[1]) < MIN_JAVA_VERSION:
        raise BrokerError(f"a local Kafka needs Java {MIN_JAVA_VERSION} or newer; {INSTALL_JAVA}")
    return java


async def _jars() -> Path:
    if home := os.environ.get("KAFKA_HOME"):
        if not any((jars := Path(home).absolute() / "libs").glob("kafka*.jar")):
            raise BrokerError(f"KAFKA_HOME is {home}, but {jars} holds no Kafka; correct it or unset it")
        return jars
    jars = user_cache_path("kinestream", ensure_exists=True) / f"kafka-{KAFKA_VERSION}"
    if not jars.exists():
        await _fetch(jars)
    return jars


async def _fetch(jars: Path) -> None:
    if (maven := shutil.which("mvn")) is None:
        raise BrokerError(f"fetching Kafka needs Maven; {INSTALL_MAVEN}")
    log.info("Fetching Apache Kafka %s into %s (once, about 45 MB)", KAFKA_VERSION, jars)
    with TemporaryDirectory(dir=jars.parent) as scratch:
        shutil.copy(Path(__file__).with_name("pom.xml"), scratch)
        options = ["-B", "-q", f"-Dkafka.version={KAFKA_VERSION}", "-DoutputDirectory=jars"]
        fetched, printed = await output_of([maven, *options, COPY_DEPENDENCIES], cwd=Path(scratch))
        if not fetched:
            reason = next((line for line in printed.splitlines() if "ERROR" in line), printed[:300])
            raise BrokerError(f"Maven could not fetch Kafka: {reason}")
        with suppress(OSError):  # Another process may have fetched them meanwhile.
            Path(scratch, "jars").rename(jars)
