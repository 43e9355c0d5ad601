"""A real Kafka cluster on loopback, whose brokers can be killed, with a listener for each kind of security."""

import asyncio
import random
import subprocess
import time

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from kinestream.launcher.kafka_distribution import java_command
from kinestream.launcher.processes import free_port

USERNAME, PASSWORD = "robot", "s3cret-word"
PROTOCOLS = {"PLAINTEXT": "PLAINTEXT", "MUTUAL": "SSL", "SECURE": "SASL_SSL", "CONTROLLER": "PLAINTEXT"}
PATIENCE_S = 120
LOGIN = "org.apache.kafka.common.security"
PROPERTIES = f"""\
process.roles=broker,controller
controller.listener.names=CONTROLLER
listener.security.protocol.map={",".join(f"{name}:{protocol}" for name, protocol in PROTOCOLS.items())}
offsets.topic.num.partitions=4
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=16777216
ssl.keystore.type=PEM
ssl.keystore.location=../both.pem
ssl.truststore.type=PEM
ssl.truststore.location=../cert.pem
listener.name.mutual.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.secure.plain.sasl.jaas.config={LOGIN}.plain.PlainLoginModule required user_{USERNAME}="{PASSWORD}";
listener.name.secure.scram-sha-256.sasl.jaas.config={LOGIN}.scram.ScramLoginModule required;
listener.name.secure.scram-sha-512.sasl.jaas.config={LOGIN}.scram.ScramLoginModule required;
listener.name.secure.oauthbearer.sasl.jaas.config={LOGIN}.oauthbearer.OAuthBearerLoginModule required \
  unsecuredLoginStringClaim_sub="broker";
log.dirs=topics
"""


def wait_until(condition, what):
    """Returns what the condition gave. A Kafka error counts as "not yet"."""
    deadline, trouble = time.monotonic() + PATIENCE_S, None
    while time.monotonic() < deadline:
        try:
            if answer := condition():
                return answer
            trouble = None
        except KafkaException as error:
            trouble = error
        time.sleep(0.2)
    raise TimeoutError(f"waited {PATIENCE_S} s for {what}") from trouble


def lasting_port():
    """From below those that the system hands out, one of which another process could get while a broker is down."""
    while free_port(port := random.SystemRandom().randrange(15_000, 32_000)) != port:
        pass
    return port


class Brokers:
    def __init__(self, folder, count=1, java_options=()):
        self.folder, self.nodes, self._processes = folder, list(range(1, count + 1)), {}
        self._java = [*asyncio.run(java_command()), "-Xmx600m", *java_options]
        self._ports = {node: {name: lasting_port() for name in PROTOCOLS} for node in self.nodes}
        self.certificate, self.key = folder / "cert.pem", folder / "key.pem"
        self.admin = AdminClient(self.client())

    def __enter__(self):
        subject = "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"
        request = (
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-keyout",
            self.key,
            "-out",
            self.certificate,
        )
        subprocess.run([*request, *subject], check=True, capture_output=True)
        (self.folder / "both.pem").write_text(self.key.read_text() + self.certificate.read_text())
        for node in self.nodes:
            self._format(node)
        try:
            self.start(*self.nodes)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill(*self._processes)

    def address(self, listener="PLAINTEXT"):
        return ",".join(f"127.0.0.1:{ports[listener]}" for ports in self._ports.values())

    def client(self, **more):
        """Settings for librdkafka."""
        return {"bootstrap.servers": self.address(), "log_level": 0, "reconnect.backoff.max.ms": 1000} | more

    def start(self, *nodes):
        """Returns once every partition has all its replicas again."""
        for node in nodes:
            with (self.folder / f"{node}.log").open("a") as log:
                command = [*self._java, "kafka.Kafka", "server.properties"]
                self._processes[node] = subprocess.Popen(command, cwd=self.folder / str(node), stdout=log, stderr=log)

        def whole():
            cluster = self.admin.list_topics(timeout=2)
            partitions = [partition for topic in cluster.topics.values() for partition in topic.partitions.values()]
            in_step = all(
                len(partition.isrs) == len(partition.replicas) and partition.leader > 0 for partition in partitions
            )
            return len(cluster.brokers) == len(self.nodes) and in_step

        wait_until(whole, f"Kafka; see {self.folder}")

    def kill(self, *nodes):
        for node in nodes:
            self._processes[node].kill()
            self._processes[node].wait()

    def _format(self, node):
        listeners = {name: f"{name}://127.0.0.1:{port}" for name, port in self._ports[node].items()}
        own = {
            "node.id": node,
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{p['CONTROLLER']}" for n, p in self._ports.items()),
            "listeners": ",".join(listeners.values()),
            "advertised.listeners": ",".join(listeners.values()),
            "offsets.topic.replication.factor": len(self.nodes),
        }
        (home := self.folder / str(node)).mkdir()
        (home / "server.properties").write_text(PROPERTIES + "".join(f"{key}={value}\n" for key, value in own.items()))
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USERNAME},password={PASSWORD}]" for bits in (256, 512)]
        command = "kafka.tools.StorageTool", "format", "-t", "AQIDBAUGBwgJCgsMDQ4PEA", "-c", "server.properties"
        subprocess.run([*self._java, *command, *users], cwd=home, check=True, capture_output=True)
