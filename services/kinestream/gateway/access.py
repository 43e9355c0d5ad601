"""Authentication by bearer token, and the Host and Origin checks that keep other web sites out of the gateway."""

import re
from dataclasses import dataclass, field
from ipaddress import ip_network
from secrets import compare_digest

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from kinestream.addresses import LOOPBACK, is_loopback
from kinestream.errors import InputError
from kinestream.gateway.limits import DEFAULT_RATE

LOCAL_PROXIES = ("127.0.0.1", "::1")  # By default, only a proxy on this machine is trusted.

_HOST = re.compile(r"(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?")
_ORIGIN = re.compile(rf"[a-z][a-z\d+.-]*://{_HOST.pattern}")
_TOKEN = re.compile(r"[!-~]+")
# A browser cannot set headers on these routes, so the token may be in the query.
_HEADERLESS = ("/v1/events", "/v1/ws")


@dataclass(frozen=True)
class Access:
    """The operator's choices about who may use the gateway. Unsafe combinations are refused."""

    host: str = LOOPBACK
    token: str | None = field(default=None, repr=False)
    read_token: str | None = field(default=None, repr=False)
    origins: tuple[str, ...] = ()  # Other sites whose pages may call the gateway, and a proxy's public address.
    rate: int = DEFAULT_RATE
    proxies: tuple[str, ...] = LOCAL_PROXIES  # The addresses and networks whose X-Forwarded-For is trusted.

    def __post_init__(self) -> None:
        if self.token is None and not is_loopback(self.host):
            raise InputError(f"--host {self.host} lets other machines in, so it needs a --token (or KINESTREAM_TOKEN)")
        if self.read_token is not None and self.token in (None, self.read_token):
            raise InputError("--read-token needs a --token that differs from it")
        if not all(token is None or _TOKEN.fullmatch(token) for token in (self.token, self.read_token)):
            raise InputError("a token is one or more ASCII letters, digits or marks, with no spaces")
        for origin in self.origins:
            if not _ORIGIN.fullmatch(origin):
                raise InputError(f"--allow-origin takes sites such as https://app.example.org, not {origin!r}")
        for proxy in self.proxies:
            try:
                ip_network(proxy)  # Uvicorn would silently ignore a mistake.
            except ValueError:
                raise InputError(
                    f"--trusted-proxies takes IP addresses, or networks such as 10.0.0.0/8, not {proxy!r}"
                ) from None

    def check_host(self, request: HTTPConnection) -> None:
        """Prevents DNS rebinding, in which another site points its own name at this machine to get past a browser."""
        host = request.headers.get("host", "").lower()
        name = "".join(match.groups("")) if (match := _HOST.fullmatch(host)) else ""
        if is_loopback(self.host) and not is_loopback(name) and host not in map(_site, self.origins):
            raise HTTPException(403, "this gateway answers to localhost; give a proxy's address with --allow-origin")

    def check_origin(self, request: HTTPConnection) -> None:
        """Prevents cross-site request forgery, by refusing what a browser sends for another site's page."""
        headers = request.headers
        if (origin := headers.get("origin")) is None:  # Browsers send no Origin for an <img> or a <script>.
            foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        else:
            foreign = origin not in self.origins and _site(origin) != headers.get("host", "").lower()
        if foreign:
            raise HTTPException(403, "another site's page may use this gateway only if --allow-origin names it")

    def may_write(self, request: HTTPConnection) -> bool:
        """Whether the request's token allows writing. Raises a 401 if it does not even allow reading."""
        if self.token is None:
            return True
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            given = request.query_params.get("token", "") if request.scope["path"] in _HEADERLESS else ""
        writes, reads = (
            token is not None and compare_digest(given.strip().encode(), token.encode())
            for token in (self.token, self.read_token)
        )
        if not (writes or reads):
            text = "the token is wrong" if given else "this gateway needs its token, as `Authorization: Bearer TOKEN`"
            raise HTTPException(401, text, {"WWW-Authenticate": "Bearer"})
        return writes


def _site(origin: str) -> str:
    return origin.partition("://")[2] or "/"
