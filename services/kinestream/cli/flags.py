"""Flags that several commands share."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from kinestream.errors import InputError, error_context
from kinestream.files.stream_ids import stream_id_of
from kinestream.gateway.limits import DEFAULT_RATE

if TYPE_CHECKING:
    from kinestream.files.stored import StoredPath
    from kinestream.gateway.access import Access
    from kinestream.paths.trajectory import Trajectory
    from kinestream.vision.video import VideoSource
    from kinestream_schemas.library import StreamSettings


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
        except (OSError, ValueError) as error:  # the variable is not quoted: it may hold the secret by mistake
            reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
            raise InputError(f"cannot read the file that {variable} names: {reason}") from None
        if not value:
            raise InputError(f"the file that {variable} names is empty")
        return value

    return flag(name, text, callback=or_from_file)


def variable_for(name: str) -> str:
    return "KINESTREAM_" + name.partition("/")[0].removeprefix("--").replace("-", "_").upper()


def field_names(text: str | None) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in text.split(",")] if text else []
    if not all(name.strip() for _, _, name in pairs):
        raise InputError("--fields takes pairs, as in x=x8,y=y8")
    return {role.strip().lower(): name.strip() for role, _, name in pairs}


def _only_files(files: list[Path]) -> list[Path]:
    """Refuses a camera's URL. The error for a missing file would otherwise quote it, with its password."""
    if any(file.parts and file.parts[0].lower() in ("rtsp:", "rtsps:", "http:", "https:") for file in files):
        raise InputError("this reads files; for a camera, use `kinestream publish` and `kinestream tail`")
    return files


Data = Annotated[Path | None, flag("--data", "The data folder. [default: your user data folder]", metavar="DIR")]
Files = Annotated[
    list[Path],
    typer.Argument(
        help="Tables of t, x, y and optionally z; videos; or folders of images.", metavar="FILE", callback=_only_files
    ),
]
Host = Annotated[str, flag("--host", "The address to listen on. Beyond loopback, the gateway needs --token.")]
Port = Annotated[int, flag("--port", "The port to listen on; 0 takes a free one.", min=0, max=65_535)]
TimeUnitFlag = Annotated[Literal["s", "ms", "us", "ns"] | None, flag("--time-unit", "What times count.")]
MaxLag = Annotated[
    float | None,
    flag("--max-lag", "A video service that is behind skips frames older than this.", min=0, metavar="SECONDS"),
]
StreamId = Annotated[str | None, flag("--stream", "The stream id. [default: the file's name]", metavar="ID")]


@dataclass(frozen=True)
class TargetFlags:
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


@dataclass(frozen=True)
class TopicFlags:
    partitions: Annotated[int, flag("--partitions", "For topics that do not exist yet.", min=1)] = 8
    replication_factor: Annotated[
        int | None, flag("--replication-factor", "Likewise. [default: 3, or as many as there are brokers]", min=1)
    ] = None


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


@dataclass(frozen=True)
class SettingFlags:
    y_down: Annotated[bool | None, flag("--y-down/--y-up", "y grows downward, as on a screen.")] = None
    mirror: Annotated[bool | None, flag("--mirror/--no-mirror", "Swap left and right.")] = None
    aspect: Annotated[float | None, flag("--aspect", "Width / height, when x and y each run 0..1.")] = None
    time_unit: TimeUnitFlag = None
    dead_zone: Annotated[float | None, flag("--dead-zone", "A move this small is no move.")] = None
    max_gap: Annotated[float | None, flag("--max-gap", "Seconds with no point that break a path. [default: 2]")] = None

    def settings(self) -> "StreamSettings":
        from kinestream_schemas.library import StreamSettings

        with error_context("a flag is out of range"):
            return StreamSettings(**{name: getattr(self, name) for name in StreamSettings.model_fields})


@dataclass(frozen=True)
class FileFlags(SettingFlags):
    fields: Annotated[str | None, flag("--fields", "Which columns to read, as in x=x8,y=y8.")] = None
    fps: Annotated[float | None, flag("--fps", "Frames a second, for a file or a folder of images with no times.")] = (
        None
    )

    def read(self, file: Path, by_label: bool = False) -> list["Trajectory"]:
        from kinestream.files.trajectories import read_trajectories

        fields = field_names(self.fields)
        return read_trajectories(file, fields=fields, fps=self.fps, time_unit=self.time_unit, by_label=by_label)

    @contextmanager
    def open_streams(self, file: Path, stream: str | None) -> Iterator[list["StoredPath"]]:
        """Opens a file's paths, and gives each one a stream id.

        The id is `stream` if that is given, or else the id in the file, the recording's name, or the file's name.
        If the file has several streams, `stream` picks one.
        """
        from kinestream.files.trajectories import open_trajectories
        from kinestream_schemas.names import check_stream_id

        with open_trajectories(file, field_names(self.fields), self.fps, self.time_unit) as paths:
            if stream and len({path.stream for path in paths}) > 1:
                paths = [path for path in paths if path.stream == stream]
                if not paths:
                    raise InputError(f"{file} holds several streams, and {stream!r} is not among them")
            with error_context(f"{file}: a stream id"):
                named = [
                    p.replace(stream=check_stream_id(stream_id_of(file, stream or p.stream, p.recording)))
                    for p in paths
                ]
            yield named

    def open_footage(self, file: Path, stream: str | None) -> "VideoSource":
        """Opens a video or a folder of images. Its stream id is `stream`, or else the file's name."""
        from kinestream.files.media import open_video
        from kinestream_schemas.names import check_stream_id

        with error_context(f"{file}: a stream id"):
            stream = check_stream_id(stream_id_of(file, stream))
        return open_video(file, self.fps, stream)


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of each dataclass parameter as flags, and gathers them again for the command."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def expanded(**values: Any) -> None:
        gathered = {name: groups[name](**{field: values.pop(field) for field in members[name]}) for name in groups}
        command(**values, **gathered)

    flat = [p for name, p in parameters.items() if name not in groups]
    flat += [p for fields in members.values() for p in fields.values()]
    vars(expanded)["__signature__"] = inspect.Signature(flat)
    expanded.__annotations__ = {p.name: p.annotation for p in flat}
    return expanded
