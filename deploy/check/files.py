"""Reads the deployment files."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def instructions() -> list[tuple[str, str]]:
    """The Dockerfile's instructions, each as its verb and the rest."""
    lines = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ").splitlines()
    return [(line.split()[0], line.partition(" ")[2]) for line in lines if re.match(r"[A-Z]+ ", line)]


def panel_queries() -> list[tuple[str, str]]:
    """The dashboard's queries as Grafana would send them, each with its panel's title."""
    panels = json.loads((DEPLOY / "grafana/dashboards/kinestream.json").read_text())["panels"]
    return [(p["title"], target["expr"].replace("$__rate_interval", "40s")) for p in panels for target in p["targets"]]


def compose_services() -> dict[str, Any]:
    """The Compose file's services, as Compose itself resolves them."""
    printed = subprocess.check_output(["docker-compose", "--profile=demo", "config", "--format=json"], cwd=ROOT)
    return dict(json.loads(printed)["services"])


def manifests(folder: Path) -> list[Any]:
    return list(yaml.safe_load_all(subprocess.check_output(["kubectl", "kustomize", folder])))
