"""Runs the Dockerfile, the Compose file and the manifests under bubblewrap, and checks that the system works."""

import json
import os
import shutil
import signal
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from deploy.check.compose import Compose
from deploy.check.containers import Container, Machine
from deploy.check.files import compose_services
from deploy.check.images import built, stand_ins
from deploy.check.kubernetes import check_pods
from deploy.check.watching import expect
from kinestream.registry import SERVICES

PROGRAMS = ("bwrap", "docker-compose", "ip", "java", "kubectl", "prometheus", "wget")
LAST_LINES = 5  # Of each container's log, which are printed after a failure.


def check(machine: Machine, folder: Path) -> None:
    compose = Compose(machine, compose_services())
    token, password = secrets = compose.secrets()
    expect(token != password and compose.secrets() == secrets, "the two secrets differ, and a second start keeps them")
    compose.start("kafka", "prometheus")
    compose.start(*SERVICES, "gateway")
    compose.check_token(token)
    compose.start("demo")
    compose.check_dashboard()
    compose.check_second_replica()
    compose.check_dead_letter()
    compose.check_stall()
    compose.stop_services()
    check_pods(machine, folder, compose.broker, token)
    check_logs(machine.containers, secrets)


def check_logs(containers: list[Container], secrets: list[str]) -> None:
    expect(not any(secret in c.log.read_text() for c in containers for secret in secrets), "no log holds a secret")
    ours = [container for container in containers if container.name.removesuffix("-pod") in (*SERVICES, "gateway")]
    lines = [json.loads(line) for container in ours for line in container.log.read_text().splitlines()]
    is_whole = all(line.keys() >= {"time", "level", "service", "message"} for line in lines)
    expect(lines and is_whole, f"all {len(lines)} lines of the services' logs are JSON")


def main() -> None:
    if os.geteuid() or not all(map(shutil.which, PROGRAMS)):
        raise SystemExit(f"this check needs Linux, root, and {', '.join(PROGRAMS)}")
    for number in (signal.SIGTERM, signal.SIGHUP):  # Stop the containers, as on Ctrl-C.
        signal.signal(number, signal.default_int_handler)
    with TemporaryDirectory(prefix="kinestream-check-") as scratch:
        folder = Path(scratch)
        images = {"kinestream": built(folder), **stand_ins(folder)}
        expect(True, "the Dockerfile's steps run")
        with closing(Machine(folder, images)) as machine:
            try:
                check(machine, folder)
            except BaseException:
                for container in machine.containers:
                    print(f"\n{container.name}:", *container.log.read_text().splitlines()[-LAST_LINES:], sep="\n")
                raise


if __name__ == "__main__":
    main()
