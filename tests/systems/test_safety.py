"""Tokens, other sites, and limits."""

import asyncio
import re
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets import ConnectionClosed, InvalidStatus

from kinestream import KinestreamError
from kinestream.gateway import limits
from kinestream.gateway.access import Access
from kinestream.gateway.app import CONSOLE
from kinestream.gateway.rate_limiter import RateLimiter
from tests.support.commands import PATIENCE_S, complaint, results
from tests.support.subscribers import hear, websocket
from tests.support.systems import embedded_system

POINT = {"x": 1, "y": 1}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


async def operations(system):
    """Every method and path that the gateway describes."""
    paths = (await system.http.get("/openapi.json")).json()["paths"]
    found = [(method, re.sub(r"{\w+}", "x", path)) for path, methods in paths.items() for method in methods]
    assert len(found) > 15
    return found


async def refusal(url, **options):
    with pytest.raises(InvalidStatus) as refused:
        await websocket(url, **options)
    return refused.value.response.status_code


async def test_every_route_needs_a_token_and_the_read_token_changes_nothing(data):
    async with embedded_system(data, token="write-s3cret", read_token="read-s3cret") as system:

        async def status(method, path, **options):
            async with system.http.stream(method, path, **options) as response:
                return response.status_code

        for method, path in await operations(system):
            for headers in (
                {},
                bearer("write-s3cre"),
                {"Authorization": "Bearer"},
                {"Authorization": "Bearer é".encode()},
            ):
                assert await status(method, path, headers=headers) == 401, (method, path)
            assert (await status(method, path, headers=bearer("read-s3cret")) == 403) == (method != "get"), path
            assert await status(method, path, headers=bearer("write-s3cret")) not in (401, 403, 500), path
        assert await status("GET", "/v1/events?token=read-s3cret") == 200
        assert await status("GET", "/v1/facts?token=read-s3cret") == 401
        for path in ("/", "/docs", "/console/main.js", "/healthz", "/readyz", "/metrics"):
            assert "s3cret" not in (await system.http.get(path)).raise_for_status().text

        assert await refusal(system.socket_url()) == 401
        for token, answer in (("read-s3cret", "error"), ("write-s3cret", "ack")):
            async with websocket(system.socket_url(f"token={token}")) as socket:
                await socket.send(f'{{"stream": "{answer}", "x": 0, "y": 0, "seq": 1}}')
                assert (await hear(socket, "ack", "error"))["type"] == answer
        assert [s["id"] for s in await system.call("GET", "streams", headers=bearer("read-s3cret"))] == ["ack"]

        assert "--token" in await asyncio.to_thread(complaint, "tail", "--url", system.url)
        assert await asyncio.to_thread(results, "library", "list", "--url", system.url, "--token", "read-s3cret") == []


async def test_another_site_can_neither_read_nor_teach(blank):
    strangers = [
        {"Origin": "https://other.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "other.test", "Origin": "http://other.test"},  # its name now leads to this machine
        {"Host": "localhost.other.test"},
        {"Host": "localhost:80@other.test"},
    ]
    for method, path in await operations(blank):
        for headers in strangers:
            assert (await blank.http.request(method, path, headers=headers)).status_code == 403, (path, headers)
    assert await refusal(blank.socket_url("topic=frames"), origin="https://other.test") == 403
    for headers in ({"Origin": blank.url, "Sec-Fetch-Site": "same-origin"}, {"Host": "localhost:9"}, {"Host": "[::1]"}):
        await blank.call("POST", "streams/a/points", 202, json=POINT, headers=headers)
    assert "frame-ancestors 'none'" in (await blank.http.get("/")).headers["content-security-policy"]


async def test_a_site_that_is_named_is_let_in(data):
    async with embedded_system(data, origins=("https://app.test",)) as system:
        asking = {"Origin": "https://app.test", "Access-Control-Request-Method": "DELETE"}
        assert (await system.http.options("/v1/facts/x", headers=asking)).status_code == 200
        answer = await system.http.get("/v1/facts", headers={"Origin": "https://app.test"})
        assert (answer.json(), answer.headers["access-control-allow-origin"]) == ([], "https://app.test")
        await system.call("GET", "facts", headers={"Host": "app.test"})  # through a proxy
        await system.call("GET", "facts", 403, headers={"Origin": "http://app.test"})


@pytest.mark.parametrize(
    ("access", "reason"),
    [
        ({"host": "0.0.0.0"}, "needs a --token"),
        ({"host": "::"}, "needs a --token"),
        ({"host": ""}, "needs a --token"),
        ({"host": "0.0.0.0", "token": ""}, "one or more"),
        ({"read_token": "a"}, "needs a --token"),
        ({"token": "a", "read_token": "a"}, "differs"),
        ({"origins": ("*",)}, "takes sites"),
    ],
)
def test_an_unsafe_setting_is_refused(access, reason):
    with pytest.raises(KinestreamError, match=reason):
        Access(**access)


def test_no_command_listens_beyond_loopback_without_a_token():
    for command in (["up"], ["run", "gateway", "--broker", "127.0.0.1:1"]):
        assert "--token" in complaint(*command, "--host", "0.0.0.0")


async def test_a_body_past_its_limit_or_one_that_stalls_is_refused(blank, monkeypatch):
    async def chunks():
        for _ in range(11):
            yield b" " * 100_000

    assert "1,000,000 bytes" in (await blank.call("POST", "streams/a/points", 413, content=chunks()))["detail"]
    head = b"POST /v1/examples HTTP/1.1\r\nHost: localhost\r\n"

    async def status(request, **lowered):
        with monkeypatch.context() as patch:
            reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(blank.url).port)
            await blank.call("GET", "facts")  # by now the gateway has that connection
            for name, value in lowered.items():
                patch.setattr(limits, name, value)
            writer.write(request)
            line = await asyncio.wait_for(reader.readline(), PATIENCE_S)
        writer.close()
        return line[9:12]

    assert await status(head + b"Content-Length: 10000000000\r\n\r\n") == b"413"
    assert await status(head + b"Content-Length: 10\r\n\r\n", READ_TIMEOUT_S=0.01) == b"408"
    assert await status(head + b"Endless: " + b"x" * 2000, MAX_HEAD_BYTES=1000) == b"400"
    await blank.call("POST", "streams/a/points", 202, json=POINT)

    async with websocket(blank.socket_url("stream=a")) as socket:

        async def send_too_much():
            await socket.send(bytes(limits.MAX_BODY_BYTES + 1))
            await hear(socket, "error")

        with pytest.raises(ConnectionClosed):
            await send_too_much()


async def test_a_caller_past_the_rate_is_told_to_wait(data):
    async with embedded_system(data, rate=1) as system:
        answers = await asyncio.gather(*(system.http.post("/v1/streams/a/points", json=POINT) for _ in range(20)))
        assert {(a.status_code, a.headers.get("retry-after")) for a in answers} == {(202, None), (429, "1")}
        assert (await system.http.get("/healthz")).status_code == 200


@given(st.lists(st.floats(0, 0.05), max_size=200))
def test_an_address_gets_its_rate_and_its_burst_and_no_more(pauses):
    now, allowed = 0.0, 0
    rates, (busy, other) = RateLimiter(10, lambda: now), (SimpleNamespace(client=SimpleNamespace(host=h)) for h in "ab")
    for pause in pauses:
        now += pause
        allowed += not rates.wait_s(busy)
    assert min(len(pauses), 10) <= allowed <= 10 + 10 * now + 0.01
    assert not rates.wait_s(other)


def test_the_console_never_makes_markup_from_text_and_names_no_other_site():
    for file in (*CONSOLE.glob("*.js"), *CONSOLE.glob("*.html"), *CONSOLE.glob("*.css")):
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|eval\(|https?://", file.read_text()), file
