"""The TLS and SASL settings with which a client and a broker authenticate each other."""

import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, get_args
from urllib.parse import urlsplit

from kinestream.addresses import is_loopback
from kinestream.errors import InputError

if TYPE_CHECKING:
    from kinestream.transport.kafka.tokens import TokenProvider

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
File = str | PathLike[str] | None


class _Connection(ssl.SSLObject):
    def unwrap(self) -> None:
        """Sends TLS's close_notify and does not wait for the reply. Kafka may send none, which would cost 30 s."""
        with suppress(ssl.SSLWantReadError):
            super().unwrap()


@dataclass(frozen=True, kw_only=True)
class Security:
    """Files are PEM. Naming any of them turns `tls` on; with no `tls_ca` the system's authorities are trusted.

    OAUTHBEARER takes its token from one of three places:

    - `password` is the token, or a function that returns one. The function is called for each connection, from any
      thread, and may be async.
    - `oauth_token_file` is read again for each connection.
    - `oauth_url` is an OAuth server's token endpoint. `username` is then the client id, and `password` its secret.
    """

    tls: bool = False
    tls_ca: File = None
    tls_cert: File = None
    tls_key: File = None  # This is not needed if the certificate's file also holds the key.
    sasl: Mechanism | None = None
    username: str | None = None
    password: str | Callable[[], str | Awaitable[str]] | None = field(default=None, repr=False)
    oauth_token_file: File = None
    oauth_url: str | None = None
    oauth_scope: str | None = None

    def __post_init__(self) -> None:
        # This is checked at once, since `up` stores the URL.
        if self.oauth_url and not _is_safe_endpoint(self.oauth_url):
            raise InputError("--oauth-url must be an https URL, or http on loopback, with no login in it")

    @cached_property
    def context(self) -> ssl.SSLContext | None:
        if not (self.tls or self.tls_ca or self.tls_cert or self.tls_key):
            return None
        if self.tls_key and not self.tls_cert:
            raise InputError("--tls-key needs --tls-cert")
        files = self.tls_ca
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            if files := self.tls_cert:
                # With no password at all, OpenSSL would ask for one at the terminal.
                context.load_cert_chain(files, self.tls_key, password="")
        except OSError as error:
            reason = "it must be PEM, and a key must match and have no password" if type(error) is ssl.SSLError else ""
            raise InputError(f"cannot use {files} for TLS: {reason or error.strerror}") from error
        context.sslobject_class = _Connection
        return context

    @cached_property
    def options(self) -> dict[str, Any]:
        """The keyword arguments for aiokafka's clients."""
        protocol = "SSL" if self.context else "PLAINTEXT"
        if not self.sasl and (self.oauth_token_file or self.oauth_url):
            raise InputError("--oauth-token-file and --oauth-url need --sasl OAUTHBEARER")
        if not (self.sasl or self.username):
            return {"security_protocol": protocol, "ssl_context": self.context}
        if self.sasl not in get_args(Mechanism):
            raise InputError(f"a --username needs --sasl, which is one of {', '.join(get_args(Mechanism))}")
        options = {"security_protocol": f"SASL_{protocol}", "ssl_context": self.context, "sasl_mechanism": self.sasl}
        if self.sasl == "OAUTHBEARER":
            return options | {"sasl_oauth_token_provider": self._token_provider()}
        if not (self.username and self.password and isinstance(self.password, str)):
            raise InputError("--sasl needs --username, and the password in KINESTREAM_PASSWORD")
        return options | {"sasl_plain_username": self.username, "sasl_plain_password": self.password}

    def _token_provider(self) -> "TokenProvider":
        from kinestream.transport.kafka.oauth import ClientCredentials
        from kinestream.transport.kafka.tokens import TokenProvider, read_token

        password = self.password
        if self.oauth_token_file and self.oauth_url:
            raise InputError("give either --oauth-token-file or --oauth-url, not both")
        if self.oauth_token_file:
            return TokenProvider(partial(read_token, self.oauth_token_file))
        if self.oauth_url:
            if not (self.username and password and isinstance(password, str)):
                raise InputError("--oauth-url needs the client id as --username, and its secret in KINESTREAM_PASSWORD")
            context = ssl.create_default_context()
            if self.tls_ca:  # Trust both, as a private broker often has an OAuth server with a public certificate.
                context.load_verify_locations(self.tls_ca)
            credentials = ClientCredentials(self.oauth_url, self.username, password, self.oauth_scope, context)
            return TokenProvider(credentials, on_refused=credentials.forget)
        if not password:
            raise InputError(
                "--sasl OAUTHBEARER needs a token in KINESTREAM_PASSWORD, --oauth-token-file or --oauth-url"
            )
        return TokenProvider(password if callable(password) else lambda: password)


def _is_safe_endpoint(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_whole = bool(parts.hostname) and parts.port != 0 and "@" not in parts.netloc and url.isascii()
    except ValueError:
        return False
    return is_whole and (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or "")))
