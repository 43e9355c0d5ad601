"""Gives aiokafka a bearer token for each connection, for SASL/OAUTHBEARER (RFC 7628)."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable
from os import PathLike
from pathlib import Path

from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaError

_TOKEN = re.compile(r"[!-~]+")


class TokenError(KafkaError):  # type: ignore[misc]
    """No token could be had, or the broker refused it.

    A running client treats a `KafkaError` as a failed connection and tries again. Any other error would stop it.
    """

    def __init__(self, message: str, retriable: bool = False) -> None:
        super().__init__(message)
        self.retriable = retriable

    def __str__(self) -> str:
        return str(self.args[0])


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """Gets each token from `source`, and checks its form. `on_refused` is called when the broker refuses one.

    It holds nothing that belongs to an event loop, because Faust's consumer thread calls it from a second loop.
    """

    def __init__(
        self, source: Callable[[], str | Awaitable[str]], on_refused: Callable[[], None] | None = None
    ) -> None:
        self._source, self.on_refused = source, on_refused

    async def token(self) -> str:
        try:
            token = await asyncio.to_thread(self._source)
            token = await token if inspect.isawaitable(token) else token
        except TokenError:
            raise
        except Exception as error:  # Its text is not quoted, since it might hold a secret.
            raise TokenError(f"the function that gives the token raised {type(error).__name__}") from error
        if not (isinstance(token, str) and _TOKEN.fullmatch(token.strip())):
            raise TokenError("a token for OAUTHBEARER is one or more ASCII letters, digits or marks, with no spaces")
        return token.strip()


def read_token(file: str | PathLike[str]) -> str:
    try:
        return Path(file).read_text("utf-8-sig", errors="replace")
    except OSError as error:  # The name is not quoted, since it may be the token itself by mistake.
        raise TokenError(f"cannot read --oauth-token-file: {error.strerror}") from None
