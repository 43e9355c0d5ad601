"""Runs the manifests' pods on a Kafka that is being fed."""

import asyncio
import re
import shutil
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from deploy.check.containers import Container, Machine
from deploy.check.files import DEPLOY, manifests
from deploy.check.watching import expect, status_of, until
from kinestream.transport.kafka.cluster import Cluster

WORK_S = 30  # How long the pods work before their peak memory is read.
MIB = {"Mi": 1, "Gi": 1024}


def check_pods(machine: Machine, folder: Path, broker: str, token: str) -> None:
    settings = Path(shutil.copytree(DEPLOY / "kubernetes", folder / "kubernetes"), "kustomization.yaml")
    settings.write_text(re.sub(r"(?<=KINESTREAM_BROKER=).*", broker, settings.read_text()))
    found = manifests(settings.parent)
    (config,) = _of_kind(found, "ConfigMap").values()
    templates = {name: deployment["spec"]["template"] for name, deployment in _of_kind(found, "Deployment").items()}
    pods = {name: machine.schedule(template, config, {"token": token}) for name, template in templates.items()}
    specs = {name: template["spec"]["containers"][0] for name, template in templates.items()}

    for name, pod in pods.items():
        until(f"{name} passes its three probes", partial(_passes_probes, pod, specs[name]))
    for name, scaler in _of_kind(found, "ScaledObject").items():
        expect(scaler["spec"]["scaleTargetRef"]["name"] == name, f"{name} scales its own Deployment", quietly=True)
        trigger = scaler["spec"]["triggers"][0]["metadata"]
        until(
            f"{name} commits to the group and topic that KEDA watches", partial(_advances, trigger, _committed(trigger))
        )
    time.sleep(WORK_S)
    for name, pod in pods.items():
        request = specs[name]["resources"]["requests"]["memory"]
        expect(pod.peak_mib < int(request[:-2]) * MIB[request[-2:]], f"{name} took {pod.peak_mib} Mi of its {request}")
        expect(pod.stop() == 0, f"{name} stops with 0", quietly=True)


def _of_kind(found: list[Any], kind: str) -> dict[str, Any]:
    return {manifest["metadata"]["name"]: manifest for manifest in found if manifest["kind"] == kind}


def _passes_probes(pod: Container, spec: Mapping[str, Any]) -> bool:
    ports = {port["name"]: port["containerPort"] for port in spec["ports"]}
    probes = (spec[f"{kind}Probe"]["httpGet"] for kind in ("startup", "readiness", "liveness"))
    return all(status_of(f"http://{pod.address}:{ports[probe['port']]}{probe['path']}") == 200 for probe in probes)


def _advances(trigger: Mapping[str, str], before: int) -> bool:
    return _committed(trigger) > before


def _committed(trigger: Mapping[str, str]) -> int:
    async def ask() -> int:
        async with Cluster(trigger["bootstrapServers"]).admin() as admin:
            commits = await admin.list_consumer_group_offsets(trigger["consumerGroup"])
        return sum(commit.offset for place, commit in commits.items() if place.topic == trigger["topic"])

    return asyncio.run(ask())
