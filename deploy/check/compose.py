"""Runs docker-compose.yml, all but Grafana, and watches it through Prometheus."""

import asyncio
import signal
from collections.abc import Mapping
from functools import partial
from typing import Any

from websockets.sync.client import connect

from deploy.check.containers import Container, Machine
from deploy.check.files import panel_queries
from deploy.check.watching import expect, series, status_of, until
from kinestream.monitoring.metrics import EVENT_KINDS
from kinestream.registry import SERVICES
from kinestream.transport.kafka.cluster import Cluster


class Compose:
    def __init__(self, machine: Machine, services: Mapping[str, Any]) -> None:
        self._machine, self._services = machine, services
        self.running: dict[str, Container] = {}
        self.broker: str = services["gateway"]["environment"]["KINESTREAM_BROKER"]

    def start(self, *names: str) -> None:
        self.running |= {name: self._machine.up(name, self._services[name]) for name in names}
        for name in names:
            if "healthcheck" in self._services[name]:
                until(f"{name} passes its health check", partial(self._is_healthy, name))

    def secrets(self) -> list[str]:
        """Runs their service, and then reads them."""
        maker = self._machine.up("secrets", self._services["secrets"])
        expect(maker.process.wait() == 0, "secrets exits with 0")
        return maker.exec(["cat", *self._services["secrets"]["command"]]).stdout.split()

    def check_token(self, token: str) -> None:
        url = "http://gateway:8080/v1/streams"
        expect(
            [status_of(url, given) for given in (None, "wrong", token)] == [401, 401, 200], "only its token opens it"
        )
        with connect(f"ws://gateway:8080/v1/ws?token={token}", proxy=None) as socket:
            expect(socket.ping().wait(10), "a WebSocket opens with the token in its URL")

    def check_dashboard(self) -> None:
        for kind in EVENT_KINDS:
            query = f'rate(kinestream_events_total{{kind="{kind}"}}[40s]) > 0'
            until(f"the demo causes events of kind {kind}", partial(series, query))
        until("the classifier rejects some candidates", lambda: series("kinestream_rejections_total > 0"))
        for title, query in panel_queries():
            expect(found := series(query), f"the panel {title} has {len(found)} series")
        until("no alert is firing or pending", lambda: not series("ALERTS"))

    def check_second_replica(self) -> None:
        second = self._machine.up("labeler", self._services["labeler"])
        until(
            "a second labeler is found and ready", lambda: len(series('kinestream_ready{service="labeler"} == 1')) == 2
        )
        expect(second.stop() == 0, "and leaves with 0")

    def check_dead_letter(self) -> None:
        asyncio.run(self._send_nonsense())
        tail = ["kinestream", "tail", "dead-letters", "--from-start", "--count=1", "--broker=127.0.0.1:9092"]
        printed = self.running["gateway"].exec(tail, self.running["kafka"].address).stdout
        expect("nonsense" in printed, "Kafka's published port gives the dead letter")
        until("its alert fires", lambda: _firing("KinestreamDeadLetters", "labeler"))

    def check_stall(self) -> None:
        expect(self._is_healthy("tracker"), "the tracker is well, and is now frozen")
        (frozen := self.running["tracker"]).signal(signal.SIGSTOP)
        until("its health check ends it", lambda: self._is_healthy("tracker") or frozen.process.poll() is not None)
        expect(frozen.process.poll() == 128 + signal.SIGKILL, "with SIGKILL")
        until("its alert fires", lambda: _firing("KinestreamServiceDown", "tracker"))
        self.start("tracker")
        until("the alert ends", lambda: not _firing("KinestreamServiceDown", "tracker"))

    def stop_services(self) -> None:
        codes = {name: self.running[name].stop() for name in (*SERVICES, "gateway")}
        expect(set(codes.values()) == {0}, f"SIGTERM stops each service with 0: {codes}")

    def _is_healthy(self, name: str) -> bool:
        return self.running[name].exec(self._services[name]["healthcheck"]["test"][1:]).returncode == 0

    async def _send_nonsense(self) -> None:
        async with Cluster(self.broker).producer() as producer:
            await producer.send_and_wait("kinestream.trajectories", b"nonsense", b"broken")


def _firing(alert: str, service: str) -> bool:
    return bool(series(f'ALERTS{{alertname="{alert}", alertstate="firing", service="{service}"}}'))
