"""Rate limits behind a reverse proxy. The test's own client, on loopback, plays the proxy."""

import pytest
import yaml

from deploy.check.files import DEPLOY
from kinestream import KinestreamError
from kinestream.cli.flags import GatewayFlags
from kinestream.gateway.rate_limiter import RateLimiter
from kinestream.gateway.server import serve_gateway
from kinestream.runtime.embedded import Embedded
from kinestream.stage import Options
from tests.support.systems import http_client

(SETTINGS,) = yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())["configMapGenerator"]
IN_KUBERNETES = dict(line.split("=") for line in SETTINGS["literals"]).get("KINESTREAM_TRUSTED_PROXIES")


@pytest.mark.parametrize(
    ("proxies", "forwarded_for", "second_status"),
    [
        (None, "192.0.2.{n}", 200),
        ("127.0.0.0/8", "192.0.2.{n}", 200),
        (f"127.0.0.1, {IN_KUBERNETES}", "192.0.2.{n}, 10.244.1.7", 200),
        ("127.0.0.0/8", "192.0.2.{n}, 198.51.100.1", 429),  # the client wrote the first address itself
        (IN_KUBERNETES, "192.0.2.{n}", 429),
        ("none", "192.0.2.{n}", 429),
    ],
)
async def test_only_a_trusted_proxy_says_whose_limit_a_call_counts_against(
    data, monkeypatch, proxies, forwarded_for, second_status
):
    monkeypatch.setattr(RateLimiter.__init__, "__defaults__", (lambda: 0.0,))  # the clock stands still
    access = GatewayFlags(rate=1, trusted_proxies=proxies).access(None)
    async with serve_gateway(bus := Embedded(data), bus, access, 0, Options()) as url, http_client(url) as http:
        answers = [
            await http.get("/v1/facts", headers={"X-Forwarded-For": forwarded_for.format(n=n)}) for n in (1, 2, 1)
        ]
    assert [answer.status_code for answer in answers] == [200, second_status, 429]


@pytest.mark.parametrize("proxies", ["*", "ingress", "10.0.0.1/8"])
def test_a_proxy_that_is_no_address_or_network_is_refused(proxies):
    with pytest.raises(KinestreamError, match="--trusted-proxies"):
        GatewayFlags(trusted_proxies=proxies).access(None)
