"""The deployment files name only what the product has. `make check-deploy` runs them."""

import re
import shlex
from pathlib import PurePath

import pytest
import yaml
from typer.main import get_command

from deploy.check.files import DEPLOY, ROOT, instructions
from kinestream.cli.main import make_app
from kinestream.launcher.kafka_distribution import KAFKA_VERSION
from kinestream.registry import SERVICES

EVERY_SERVICE = [*SERVICES, "gateway"]
RUN = get_command(make_app()).commands["run"]


def read(file):
    return yaml.safe_load(file.read_text())


COMPOSE = read(ROOT / "docker-compose.yml")["services"]


def test_every_variable_is_a_flag_of_run():
    known = {flag.envvar for flag in RUN.params} | {f"{flag.envvar}_FILE" for flag in RUN.params if flag.callback}
    files = [ROOT / "docker-compose.yml", DEPLOY / "Dockerfile", ROOT / "docs/deploying.md"]
    files += [*DEPLOY.glob("image/*.*"), *DEPLOY.glob("kubernetes/**/*.yaml")]
    named = {name for file in files for name in re.findall(r"KINESTREAM_\w+", file.read_text())}
    assert {"KINESTREAM_BROKER", "KINESTREAM_TOKEN_FILE"} <= named <= known


def test_compose_runs_every_service_and_prometheus_scrapes_it():
    for service in EVERY_SERVICE:
        command, *arguments = COMPOSE[service]["command"]
        assert (command, RUN.make_context(command, arguments).params["service"]) == ("run", service)
    (search,) = read(DEPLOY / "prometheus/prometheus.yml")["scrape_configs"][0]["dns_sd_configs"]
    assert search["names"] == EVERY_SERVICE
    assert f"KINESTREAM_PORT={search['port']}" in (DEPLOY / "Dockerfile").read_text()
    assert COMPOSE["kafka"]["image"] == f"apache/kafka:{KAFKA_VERSION}"


def test_compose_publishes_only_on_loopback_and_holds_no_secret():
    assert {port.partition(":")[0] for service in COMPOSE.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    variables = {name: value for service in COMPOSE.values() for name, value in service.get("environment", {}).items()}
    secrets = [value for name, value in variables.items() if re.search("TOKEN|PASSWORD", name)]
    assert secrets == COMPOSE["secrets"]["command"]


def test_what_is_copied_or_mounted_is_there():
    let_in = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    copies = [shlex.split(rest)[:-1] for verb, rest in instructions() if verb == "COPY" and "--from" not in rest]
    assert sorted(source for sources in copies for source in sources) == sorted(let_in)
    mounts = [mount.partition(":")[0] for service in COMPOSE.values() for mount in service.get("volumes", [])]
    scripts = re.findall(r"/opt/kinestream/bin/(\w+\.py)", str(COMPOSE))
    for path in (*let_in, *filter(lambda mount: "/" in mount, mounts), *(PurePath("deploy/image", s) for s in scripts)):
        assert (ROOT / path).exists()


def test_the_manifests_have_every_service():
    assert read(DEPLOY / "kubernetes/kustomization.yaml")["resources"] == EVERY_SERVICE


@pytest.mark.parametrize("service", SERVICES)
def test_keda_watches_the_group_and_the_topic_of_its_stage(service):
    folder = read(DEPLOY / "kubernetes" / service / "kustomization.yaml")
    added = {PurePath(op["path"]).name: op["value"] for p in folder["patches"] for op in yaml.safe_load(p["patch"])}
    assert (added["consumerGroup"], added["topic"]) == (service, SERVICES[service].reads)
    assert folder["labels"][0]["pairs"] == {"app.kubernetes.io/component": service}
