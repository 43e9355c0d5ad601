"""How to prove who we are to a broker, and to be sure of it."""

import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any, Literal, get_args

from kinestream.errors import InputError

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
File = str | PathLike[str] | None


class _Connection(ssl.SSLObject):
    def unwrap(self) -> None:
        """Says goodbye and does not wait for the answer. Kafka may give none, which costs 30 s at each close."""
        with suppress(ssl.SSLWantReadError):
            super().unwrap()


@dataclass(frozen=True, kw_only=True)
class Security:
    """Files are PEM. Naming any of them turns `tls` on; with no `tls_ca` the system's authorities are trusted."""

    tls: bool = False
    tls_ca: File = None
    tls_cert: File = None
    tls_key: File = None  # unless it is in the certificate's file
    sasl: Mechanism | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)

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
                context.load_cert_chain(files, self.tls_key, password="")  # or OpenSSL would ask at the terminal
        except OSError as error:
            reason = "it must be PEM, and a key must match and have no password" if type(error) is ssl.SSLError else ""
            raise InputError(f"cannot use {files} for TLS: {reason or error.strerror}") from error
        context.sslobject_class = _Connection
        return context

    @cached_property
    def options(self) -> dict[str, Any]:
        """For aiokafka's clients."""
        protocol = "SSL" if self.context else "PLAINTEXT"
        if not (self.sasl or self.username):
            return {"security_protocol": protocol, "ssl_context": self.context}
        if self.sasl not in get_args(Mechanism):
            raise InputError(f"a --username needs --sasl, which is one of {', '.join(get_args(Mechanism))}")
        if not (self.username and self.password):
            raise InputError("--sasl needs --username, and the password in KINESTREAM_PASSWORD")
        return {
            "security_protocol": f"SASL_{protocol}",
            "ssl_context": self.context,
            "sasl_mechanism": self.sasl,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
        }
