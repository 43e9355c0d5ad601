"""OAUTHBEARER against a real broker, which validates unsecured JWTs, and a token endpoint on loopback."""

import asyncio
import json
import ssl
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest

from kinestream import Client, KinestreamError, Security
from kinestream.cli.flags import TargetFlags
from kinestream.launcher.processes import free_port
from kinestream.launcher.systems import supervisor
from kinestream.stage import Options
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.oauth import ClientCredentials
from kinestream.transport.kafka.tokens import TokenError
from tests.faults.brokers import PASSWORD, USERNAME
from tests.support.commands import complaint, serving

pytestmark = pytest.mark.xdist_group("faults")


def jwt(lifetime_s=3600):
    now = int(time.time())
    parts = {"alg": "none"}, {"sub": USERNAME, "iat": now - 7200, "exp": now + lifetime_s}
    return "".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.forms.append(parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.headers["Authorization"] == f"Basic {b64encode(f'{USERNAME}:{PASSWORD}'.encode()).decode()}":
            token = self.server.tokens.pop() if self.server.tokens else jwt()
            status, answer = self.server.status, {"access_token": token, "expires_in": 100}
        else:
            status, answer = 401, {"error": "invalid_client", "error_description": f"it is not {PASSWORD}"}
        self.send_response(status)
        self.send_header("Location", self.path)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving_tokens(*certificate):
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.forms, server.tokens, server.status = [], [], 200
        server.url = f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}/token"
        if certificate:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def endpoint():
    with serving_tokens() as server:
        yield server


def cluster_with(brokers, **login):
    return Cluster(
        brokers.address("SECURE"), security=Security(tls_ca=brokers.certificate, sasl="OAUTHBEARER", **login)
    )


async def async_jwt():
    return jwt()


@pytest.mark.parametrize("password", [jwt(86_400), jwt, async_jwt], ids=["text", "function", "async"])
async def test_the_password_is_a_token_or_a_function_that_gives_one(brokers, password):
    cluster = cluster_with(brokers, password=password)
    async with Client(cluster.address, "oauth", cluster.security) as client:
        await client.add_fact("token", action="log in")
        assert "token" in [fact.object for fact in (await client.library()).facts.values()]


async def test_a_token_file_is_read_again_for_each_connection(brokers, tmp_path):
    cluster = cluster_with(brokers, oauth_token_file=(file := tmp_path / "token"))
    file.write_text(jwt(-3600))
    with pytest.raises(KinestreamError, match="refused the token"):
        await cluster.identity()
    file.write_text(jwt() + "\n")
    assert await cluster.identity()


async def test_client_credentials_are_sent_once_for_all_threads_and_again_after_a_refusal(brokers):
    with serving_tokens(brokers.certificate, brokers.key) as endpoint:
        endpoint.tokens = [jwt(-3600)]
        login = {"oauth_url": endpoint.url, "username": USERNAME, "password": PASSWORD}
        cluster = cluster_with(brokers, oauth_scope="kafka", **login)
        await cluster.identity()
        assert all(await asyncio.gather(cluster.identity(), asyncio.to_thread(asyncio.run, cluster.identity())))
        with pytest.raises(TokenError, match="not trusted"):
            await Security(sasl="OAUTHBEARER", **login).options["sasl_oauth_token_provider"].token()
    assert endpoint.forms == [{"grant_type": ["client_credentials"], "scope": ["kafka"]}] * 2


def test_a_token_is_renewed_near_its_expiry_and_outlasts_a_short_outage(endpoint):
    endpoint.tokens, now = ["lost", "lost", "second", "first"], 0
    token = ClientCredentials(endpoint.url, USERNAME, PASSWORD, None, ssl.create_default_context(), lambda: now)
    for now, endpoint.status, expected in [
        (0, 200, "first"),
        (79, 200, "first"),
        (81, 200, "second"),
        (170, 503, "second"),
    ]:
        assert token() == expected, now
    now = 182
    with pytest.raises(TokenError, match="503") as caught:
        token()
    assert caught.value.retriable


@pytest.mark.parametrize(
    ("flags", "status", "reason"),
    [
        ("--password {expired}", 200, "refused the token"),
        ("--oauth-token-file {password}", 200, "cannot read --oauth-token-file"),
        ("--oauth-url {url} --username thief --password {password}", 200, "401 (invalid_client)"),
        ("--oauth-url {url} --username robot --password {password}", 307, "redirect"),
    ],
)
def test_a_service_stops_at_a_mistake_with_one_line_and_no_secret(brokers, endpoint, flags, status, reason):
    endpoint.status, expired = status, jwt(-3600)
    flags = flags.format(expired=expired, url=endpoint.url, password=PASSWORD).split()
    target = "--broker", brokers.address("SECURE"), "--tls-ca", brokers.certificate, "--sasl", "oauthbearer"
    line = complaint("run", "labeler", *target, *flags)
    assert (reason in line, PASSWORD in line, expired in line) == (True, False, False), line


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"oauth_url": "http://login.example.org/token"}, "https"),
        ({"oauth_url": "https://me:secret@login.example.org/token"}, "no login"),
        ({"oauth_url": "https://login.example.org/token"}, "--username"),
        ({"oauth_url": "https://login.example.org/token", "oauth_token_file": "token"}, "not both"),
        ({"oauth_token_file": "token", "sasl": None}, "--sasl OAUTHBEARER"),
        ({}, "needs a token"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_connection(settings, reason):
    with pytest.raises(KinestreamError, match=reason):
        _ = Security(**{"sasl": "OAUTHBEARER"} | settings).options


async def test_a_service_under_up_logs_in_and_the_folder_remembers_all_but_the_secret(brokers, endpoint, data):
    login = {"sasl": "OAUTHBEARER", "oauth_url": endpoint.url, "username": USERNAME, "password": PASSWORD}
    target = TargetFlags(data, brokers.address("SECURE"), "oauth", tls_ca=brokers.certificate, **login).target()
    services = supervisor(target, Cluster(target.broker, target.prefix), Options())
    async with Client(target.broker, target.prefix, target.security) as client:
        version = (await client.library()).version
    command = services._command("labeler", port := free_port())
    labeler = await asyncio.create_subprocess_exec(*command, env=services._environment)
    try:
        await serving(f"http://127.0.0.1:{port}", version)  # so Faust's consumer thread has joined its group
    finally:
        labeler.kill()
        await labeler.wait()
    assert len(endpoint.forms) == 2  # one for this process, and one for the service

    data.mkdir(exist_ok=True)
    target.remember("http://localhost")
    assert not any(PASSWORD.encode() in file.read_bytes() for file in data.rglob("*") if file.is_file())
    assert TargetFlags(data, password=PASSWORD).target().security_flags() == target.security_flags()
