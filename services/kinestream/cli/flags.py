"""Flags that several commands share.

A dataclass here is a group of flags. A command takes the whole group by naming it as a parameter's type.
"""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from kinestream.errors import InputError
from kinestream.gateway.limits import DEFAULT_RATE
from kinestream.launcher.target import Target, variable_for
from kinestream.stage import Options
from kinestream.transport.kafka.security import Security
from kinestream_schemas.topics import DEFAULT_PARTITIONS

if TYPE_CHECKING:
    from kinestream.gateway.access import Access

GATEWAY_PORT = 8080


def flag(name: str, text: str, **options: Any) -> Any:
    """An option that is also read from KINESTREAM_<NAME>."""
    return typer.Option(name, help=text, envvar=variable_for(name), show_envvar=False, **options)


def secret(name: str, text: str) -> Any:
    """A flag that, if it is not given, is read from the file that KINESTREAM_<NAME>_FILE names."""
    variable = f"{variable_for(name)}_FILE"

    def or_from_file(value: str | None) -> str | None:
        if value is not None or not (file := os.environ.get(variable)):
            return value
        try:
            value = Path(file).read_text("utf-8-sig").rstrip("\r\n")
        except (OSError, ValueError) as error:  # The variable may hold the secret by mistake, so it is not quoted.
            reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
            raise InputError(f"cannot read the file that {variable} names: {reason}") from None
        if not value:
            raise InputError(f"the file that {variable} names is empty")
        return value

    return flag(name, text, callback=or_from_file)


def field_names(text: str | None) -> dict[str, str]:
    """Parses the value of --fields. A role with no name is left out, which x and y cannot be.

    >>> field_names("X=x8, y=y8, z=")
    {'x': 'x8', 'y': 'y8', 'z': ''}
    """
    pairs = [pair.partition("=") for pair in text.split(",")] if text else []
    if not all(name.strip() or (equals and role.strip().lower() not in ("x", "y")) for role, equals, name in pairs):
        raise InputError("--fields takes pairs, as in x=x8,y=y8")
    return {role.strip().lower(): name.strip() for role, _, name in pairs}


Data = Annotated[Path | None, flag("--data", "The data folder. [default: your user data folder]", metavar="DIR")]
Host = Annotated[str, flag("--host", "The address to listen on. Beyond loopback, the gateway needs --token.")]
Port = Annotated[int, flag("--port", "The port to listen on; 0 takes a free one.", min=0, max=65_535)]
TimeUnitFlag = Annotated[Literal["s", "ms", "us", "ns"] | None, flag("--time-unit", "What times count.")]
MaxLag = Annotated[
    float | None,
    flag("--max-lag", "A video service that is behind skips frames older than this.", min=0, metavar="SECONDS"),
]


@dataclass(frozen=True)
class TopicFlags:
    partitions: Annotated[int, flag("--partitions", "For topics that do not exist yet.", min=1)] = DEFAULT_PARTITIONS
    replication_factor: Annotated[
        int | None, flag("--replication-factor", "Likewise. [default: 3, or as many as there are brokers]", min=1)
    ] = None


@dataclass(frozen=True)
class TargetFlags:
    """Which library and broker to work on, and how to log in."""

    data: Data = None
    broker: Annotated[
        str | None,
        flag("--broker", "HOST:PORT, local or none. [default: what `up` last used]", metavar="BROKER"),
    ] = None
    prefix: Annotated[str | None, flag("--prefix", "Names a separate system on the same broker.")] = None
    url: Annotated[str | None, flag("--url", "A gateway to go through, as in http://localhost:8080.")] = None
    token: Annotated[str | None, secret("--token", "The gateway's token.")] = None
    tls: Annotated[bool | None, flag("--tls/--no-tls", "Reach Kafka over TLS.")] = None
    tls_ca: Annotated[Path | None, flag("--tls-ca", "The authority to trust, as PEM.", metavar="FILE")] = None
    tls_cert: Annotated[Path | None, flag("--tls-cert", "Our own certificate.", metavar="FILE")] = None
    tls_key: Annotated[Path | None, flag("--tls-key", "Its key.", metavar="FILE")] = None
    sasl: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None,
        flag("--sasl", "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER.", case_sensitive=False, metavar="KIND"),
    ] = None
    username: Annotated[str | None, flag("--username", "For SASL.")] = None
    password: Annotated[str | None, secret("--password", "Better given as KINESTREAM_PASSWORD.")] = None
    oauth_token_file: Annotated[
        Path | None, flag("--oauth-token-file", "OAUTHBEARER's token, read for each connection.", metavar="FILE")
    ] = None
    oauth_url: Annotated[
        str | None, flag("--oauth-url", "Where to get tokens with --username and the password.", metavar="URL")
    ] = None
    oauth_scope: Annotated[str | None, flag("--oauth-scope", "The scope to ask for there.", metavar="SCOPE")] = None

    def target(self, topics: TopicFlags | None = None, use_saved: bool = True) -> Target:
        security = {f.name: value for f in fields(Security) if (value := getattr(self, f.name)) is not None}
        settings = {"url": self.url, "token": self.token, **vars(topics or TopicFlags())}
        return Target.resolve(self.data, self.broker, self.prefix, security, use_saved, **settings)


@dataclass(frozen=True)
class GatewayFlags:
    host: Host = "127.0.0.1"
    read_token: Annotated[str | None, secret("--read-token", "A second token, which can only read.")] = None
    allow_origin: Annotated[
        str | None, flag("--allow-origin", "Other sites whose pages may use the gateway, with commas.", metavar="URL")
    ] = None
    rate: Annotated[int, flag("--rate", "Requests a second from one address.", min=1)] = DEFAULT_RATE
    trusted_proxies: Annotated[
        str | None,
        flag(
            "--trusted-proxies",
            "Addresses or networks whose X-Forwarded-For is believed, with commas; or none. [default: loopback]",
            metavar="LIST",
        ),
    ] = None

    def access(self, token: str | None) -> "Access":
        # `run` has these flags for every service, but only the gateway's process should load Starlette.
        from kinestream.gateway.access import LOCAL_PROXIES, Access

        origins = [origin.strip().rstrip("/").lower() for origin in (self.allow_origin or "").split(",")]
        proxies = tuple(map(str.strip, self.trusted_proxies.split(","))) if self.trusted_proxies else LOCAL_PROXIES
        if proxies == ("none",):
            proxies = ()
        return Access(self.host, token, self.read_token, tuple(filter(None, origins)), self.rate, proxies)


@dataclass(frozen=True)
class MethodFlags:
    method: Annotated[
        Literal["fused", "recurrence", "stip"],
        flag("--method", "How video is matched; recurrence allows any camera roll."),
    ] = "fused"
    saliency: Annotated[
        str, flag("--saliency", "How objects are found: dinov2, contrast (no model), or an ONNX file.")
    ] = "dinov2"
    provider: Annotated[str, flag("--provider", "Where onnxruntime runs that model, such as cuda.")] = "cpu"

    def options(self, target: Target, max_lag_s: float | None) -> Options:
        return Options(self.method, self.saliency, self.provider, target.folder.models, max_lag_s)
