"""How the checks ask, wait and report."""

import time
from collections.abc import Callable

import httpx

TIMEOUT_S = 300.0  # Only a failing check waits this long.


def until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        expect(time.monotonic() < deadline, what, quietly=True)
        time.sleep(2)
    expect(True, what)


def expect(holds: object, what: str, quietly: bool = False) -> None:
    if not holds:
        raise SystemExit(f"FAILED  {what}")
    if not quietly:
        print(f"ok  {what}", flush=True)


def status_of(url: str, token: str | None = None) -> int:
    """The HTTP status, or 0 if nothing answers."""
    try:
        return httpx.get(
            url, headers={"Authorization": f"Bearer {token}"} if token else {}, trust_env=False
        ).status_code
    except httpx.TransportError:
        return 0


def series(query: str) -> list[dict[str, str]]:
    """The labels of each time series for which this Prometheus query gives a number."""
    answer = httpx.get("http://prometheus:9090/api/v1/query", params={"query": query}, trust_env=False)
    return [
        found["metric"] for found in answer.raise_for_status().json()["data"]["result"] if found["value"][1] != "NaN"
    ]
