"""Opens a camera's URL with FFmpeg, so that the certificate of every server on the way is verified.

By default FFmpeg verifies nothing. When asked, it checks the chain and the host name or IP address, after redirects
too. Two gaps remain. The build in PyAV looks for the system's authorities only where Red Hat keeps them, so we name the
file. And FFmpeg does not pass its TLS options on to what a playlist opens, so `playlists.py` fetches that instead.
"""

import errno
import re
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import av
from av import logging
from av.container import InputContainer

from kinestream.errors import InputError

# There is no "file" here, so that a playlist or a redirect cannot make FFmpeg read a local file.
PLAIN_PROTOCOLS = "rtsp,rtp,srtp,udp,tcp,http,httpproxy,crypto"
PROTOCOLS = f"{PLAIN_PROTOCOLS},tls,https,rtsps"
TLS_PORTS = {"https": 443, "rtsps": 322}

_PEM = re.compile(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", re.DOTALL)
_log_lock = threading.Lock()  # FFmpeg has one log level for the whole process.


class UntrustedError(InputError):
    """A server's certificate failed verification. Trying again will not help."""


class VerifyingOpener:
    """Trusts the certificates in `ca_file`, or the system's authorities if there is none.

    A server that presents one of the file's own certificates is trusted at any address. This is certificate pinning.
    Cameras need it because they often sign their own certificate, with a name that is not their address.
    """

    def __init__(self, ca_file: Path | None, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self._ca_file = ca_file or _system_authorities()
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._context.check_hostname = False  # This context only finds out whether a certificate is pinned.
        self._context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        self._pinned: set[bytes] = set()
        self._names: dict[tuple[str, int], str | None] = {}
        if ca_file:
            try:
                self._context.load_verify_locations(ca_file)
                self._pinned = set(map(ssl.PEM_cert_to_DER_cert, _PEM.findall(ca_file.read_text("latin-1"))))
            except OSError as error:
                reason = "it must hold certificates as PEM" if isinstance(error, ssl.SSLError) else error.strerror
                raise InputError(f"cannot use {ca_file} as --camera-ca: {reason}") from None

    def open(self, url: str, options: dict[str, str], format_name: str | None = None) -> InputContainer:
        """Raises `UntrustedError` if a certificate is refused. That server has then been sent no request."""
        options = options | {"protocol_whitelist": PROTOCOLS, "tls_verify": "1"}
        if self._ca_file:
            options["ca_file"] = str(self._ca_file)
        if name := self._pinned_name(url):
            options["verifyhost"] = name
        try:
            return av.open(url, "r", format_name, options, timeout=self.timeout_s, metadata_errors="replace")
        except av.FFmpegError as error:
            if error.errno != errno.EIO:
                raise
        # A refused certificate and a broken connection give the same error. Only FFmpeg's log tells them apart.
        with _ffmpeg_errors() as logged:
            try:
                return av.open(url, "r", format_name, options, timeout=self.timeout_s, metadata_errors="replace")
            except av.FFmpegError:
                if not any(source == "tls" and "certificate" in text.lower() for _, source, text in logged):
                    raise
        raise UntrustedError(
            "a TLS certificate is not trusted, has expired or is for another host; "
            "give --camera-ca a file with the camera's own certificate, or its authority's"
        )

    def _pinned_name(self, url: str) -> str | None:
        """If the server presents a pinned certificate, the name in it, which FFmpeg is then told to expect.

        This handshake sends no request and grants no trust: FFmpeg still verifies the chain on its own connection.
        """
        with suppress(OSError, ValueError):
            parts = urlsplit(url.removeprefix("crypto+"))
            if not (self._pinned and parts.scheme in TLS_PORTS and parts.hostname):
                return None
            if (address := (parts.hostname, parts.port or TLS_PORTS[parts.scheme])) not in self._names:
                with (
                    socket.create_connection(address, self.timeout_s) as plain,
                    self._context.wrap_socket(plain, server_hostname=parts.hostname) as connection,
                ):
                    is_pinned = connection.getpeercert(binary_form=True) in self._pinned
                    self._names[address] = _name_in(connection.getpeercert() or {}) if is_pinned else None
            return self._names[address]
        return None


def _name_in(certificate: dict[str, Any]) -> str | None:
    """The first subject alternative name, or else the common name."""
    names = [name for kind, name in certificate.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
    names += [name for part in certificate.get("subject", ()) for kind, name in part if kind == "commonName"]
    return str(names[0]).replace("*", "camera") if names else None


def _system_authorities() -> Path | None:
    """The bundle that Python uses, which SSL_CERT_FILE can replace. If there is none, FFmpeg looks for its own."""
    paths = ssl.get_default_verify_paths()
    bundles = paths.cafile, paths.capath and f"{paths.capath}/ca-certificates.crt"
    return next((Path(bundle) for bundle in bundles if bundle and Path(bundle).is_file()), None)


@contextmanager
def _ffmpeg_errors() -> Iterator[list[tuple[int, str, str]]]:
    """Collects this thread's errors as (level, source, text). Other threads' are dropped, as they may quote a URL."""
    with _log_lock, logging.Capture(local=False), logging.Capture() as logged:
        level, skips_repeats = logging.get_level(), logging.get_skip_repeated()
        logging.set_level(logging.ERROR)
        logging.set_skip_repeated(False)
        try:
            yield logged
        finally:
            logging.set_level(level)
            logging.set_skip_repeated(skips_repeats)
