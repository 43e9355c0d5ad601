"""TLS and SASL against a real broker."""

import json

import pytest

from kinestream import Client, Security
from kinestream.cli.flags import TargetFlags
from kinestream.launcher.systems import supervisor
from kinestream.library.data_folder import DataFolder
from kinestream.stage import Options
from kinestream.transport.kafka.cluster import Cluster
from tests.faults.brokers import PASSWORD, USERNAME
from tests.support.commands import complaint, results, run

pytestmark = pytest.mark.xdist_group("faults")


@pytest.mark.parametrize("sasl", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", None])
async def test_each_way_of_logging_in(brokers, sasl):
    own = (
        {"sasl": sasl, "username": USERNAME, "password": PASSWORD}
        if sasl
        else {"tls_cert": brokers.certificate, "tls_key": brokers.key}
    )
    security = Security(tls_ca=brokers.certificate, **own)
    async with Client(brokers.address("SECURE" if sasl else "MUTUAL"), "secure", security) as client:
        await client.add_fact(f"{sasl}", action="log in")
        assert f"{sasl}" in [fact.object for fact in (await client.library()).facts.values()]
    assert PASSWORD not in repr(security)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (
            "--tls-ca {ca} --sasl plain --username robot --password not-{password}",
            "refused the username or the password",
        ),
        ("--tls-ca {ca} --sasl scram-sha-256 --username thief --password {password}", "refused the username"),
        ("--tls --sasl plain --username robot --password {password}", "is not trusted"),
        ("--sasl plain --username robot --password {password}", "do --tls and --sasl match"),
        ("--tls-ca {ca}", "do --tls and --sasl match"),
        ("--tls-ca {ca} --sasl plain --username robot", "KINESTREAM_PASSWORD"),
        ("--tls-ca missing.pem", "cannot use missing.pem"),
        ("--tls-cert {ca}", "a key must match"),
    ],
)
def test_a_mistake_gets_one_line_without_the_password(brokers, flags, reason):
    flags = flags.format(ca=brokers.certificate, password=PASSWORD).split()
    line = complaint("library", "list", "--broker", brokers.address("SECURE"), *flags)
    assert (reason in line, PASSWORD in line) == (True, False), line


def test_a_service_does_not_wait_for_a_wrong_password_to_come_right(brokers):
    login = "--tls-ca", brokers.certificate, "--sasl", "PLAIN", "--username", USERNAME, "--password", "wrong"
    assert "refused" in complaint("run", "labeler", "--broker", brokers.address("SECURE"), *login)


def test_up_hands_the_password_on_in_secret_and_its_folder_remembers_all_but_that(brokers, data, monkeypatch):

    login = {"tls_ca": brokers.certificate, "sasl": "PLAIN", "username": USERNAME, "password": PASSWORD}
    target = TargetFlags(data, brokers.address("SECURE"), "remembered", **login).target()
    services = supervisor(target, Cluster(target.broker), Options())
    assert PASSWORD not in " ".join(services._command("labeler", 0))
    assert results("library", "list", "--broker", target.broker, env=services._environment) == []

    data.mkdir()
    target.remember("http://localhost")
    assert PASSWORD not in json.dumps(DataFolder(data).saved_connection().model_dump())
    assert "KINESTREAM_PASSWORD" in complaint("library", "list")
    monkeypatch.setenv("KINESTREAM_PASSWORD", PASSWORD)
    assert run("library", "list").returncode == 0
