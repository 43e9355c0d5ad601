import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from deploy.check.files import DEPLOY, ROOT, panel_queries
from kinestream.library.library import Library
from kinestream.monitoring.metrics import GatewayMetrics, ServiceMetrics, status_metrics
from kinestream.monitoring.status import Status
from kinestream.registry import SERVICES

RULES = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
CASES = Path(__file__).with_name("alerts.yml")
MANUAL = (ROOT / "docs/monitoring.md").read_text()


@pytest.fixture(scope="module")
def exported():
    families = status_metrics(Status())
    for metrics in (ServiceMetrics(), GatewayMetrics()):
        metrics.set_library(Library())
        families += metrics.registry.collect()
    names = {sample.name for family in families for sample in family.samples}
    return {name for name in names if name.startswith("kinestream_") and not name.endswith("_created")}


def promtool(*arguments):
    if not shutil.which("promtool"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no promtool, which comes with Prometheus")
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_panels_and_rules_name_only_metrics_that_are_exported(exported):
    for query in (*(query for _, query in panel_queries()), *(rule["expr"] for rule in RULES)):
        named = set(re.findall(r"kinestream_\w+", query))
        assert named <= exported
        assert named or "ALERTS" in query


def test_the_manual_lists_every_metric_and_every_alert(exported):
    metrics = {re.sub(r"^kinestream_|_(bucket|count|sum)$", "", name) for name in exported}
    assert {*metrics, *(rule["alert"] for rule in RULES)} <= set(re.findall(r"`(\w+)", MANUAL))


def test_every_service_is_missed_when_it_is_gone():
    assert re.findall(r'absent\(kinestream_ready{service="(\w+)"}\)', RULES[0]["expr"]) == [*SERVICES, "gateway"]


def test_each_alert_fires_and_is_otherwise_quiet():
    checks = [check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["promql_expr_test"]]
    for rule in RULES:
        assert {"exp_samples" in check for check in checks if rule["alert"] in check["expr"]} == {True, False}
    promtool("test", "rules", CASES)


def test_prometheus_takes_its_settings_and_the_panels_queries(tmp_path):
    promtool("check", "config", DEPLOY / "prometheus/prometheus.yml")
    rules = [{"record": f"panel_{number}", "expr": query} for number, (_, query) in enumerate(panel_queries())]
    (tmp_path / "panels.yml").write_text(yaml.dump({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "panels.yml")
