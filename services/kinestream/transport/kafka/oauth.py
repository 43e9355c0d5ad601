"""Gets access tokens from an OAuth 2.0 server, with the client credentials grant (RFC 6749, section 4.4)."""

import json
import ssl
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from urllib import request
from urllib.parse import quote_plus, urlencode, urlsplit

from kinestream.addresses import is_loopback
from kinestream.transport.kafka.tokens import TokenError

TIMEOUT_S = 10.0  # A connection to the broker waits for its token, so the server may not take long.
RENEW_AT = 0.8  # A token is replaced once this fraction of its lifetime has passed.
DEFAULT_LIFETIME_S = 60.0  # This is assumed when the server gives no `expires_in`.
MAX_ANSWER_BYTES = 2**20  # A wrong URL may answer with a large page.
# Only these standard codes are quoted from a refusal, since any other text in it might repeat the secret.
ERROR_CODES = ("invalid_request", "invalid_client", "invalid_grant", "invalid_scope", "unauthorized_client")


class ClientCredentials:
    """Calling it gives a token, which is cached until it is near its expiry. It blocks, and any thread may call it."""

    def __init__(
        self,
        url: str,
        client_id: str,
        secret: str,
        scope: str | None,
        context: ssl.SSLContext,
        clock: Callable[[], float] = time.time,  # The monotonic clock stops while a laptop sleeps.
    ) -> None:
        login = b64encode(f"{quote_plus(client_id)}:{quote_plus(secret)}".encode()).decode()
        form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        self._url, self._form = url, urlencode(form).encode()
        self._headers = {"Authorization": f"Basic {login}", "Accept": "application/json"}
        # This opener has no handler for redirects, so the secret goes only to the URL that was given.
        self._opener = request.OpenerDirector()
        proxies = request.ProxyHandler({} if is_loopback(urlsplit(url).hostname or "") else None)
        for handler in (proxies, request.HTTPHandler(), request.HTTPSHandler(context=context)):
            self._opener.add_handler(handler)
        self._clock, self._lock = clock, threading.Lock()
        self._token, self._renew_at, self._expires_at = "", 0.0, 0.0

    def __call__(self) -> str:
        with self._lock:
            if (now := self._clock()) >= self._renew_at:
                try:
                    self._token, lifetime_s = self._request()
                    self._renew_at, self._expires_at = now + RENEW_AT * lifetime_s, now + lifetime_s
                except TokenError:
                    if self._clock() >= self._expires_at:  # Until then, the old token still works.
                        raise
            return self._token

    def forget(self) -> None:
        """Drops the cached token, which the broker has refused."""
        self._renew_at = self._expires_at = 0.0

    def _request(self) -> tuple[str, float]:
        """Returns a new token, and its lifetime in seconds."""
        try:
            with self._opener.open(request.Request(self._url, self._form, self._headers), timeout=TIMEOUT_S) as answer:
                status, body = answer.status, answer.read(MAX_ANSWER_BYTES)
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise TokenError(f"--oauth-url is not trusted ({cause.verify_message}); see --tls-ca") from None
            reason = getattr(cause, "strerror", None) or "it did not answer"
            raise TokenError(f"cannot reach --oauth-url: {reason}", retriable=True) from None
        if status != 200:
            raise _refusal(status, body)
        with suppress(ValueError, KeyError, TypeError):
            fields = json.loads(body)
            return fields["access_token"], float(fields.get("expires_in") or DEFAULT_LIFETIME_S)
        raise TokenError("the answer from --oauth-url holds no access token")


def _refusal(status: int, body: bytes) -> TokenError:
    if 300 <= status < 400:
        return TokenError("--oauth-url answered with a redirect, which is not followed; give the final URL")
    if status == 429 or status >= 500:
        return TokenError(f"--oauth-url answered {status}", retriable=True)
    code = next((f" ({code})" for code in ERROR_CODES if code.encode() in body), "")
    return TokenError(f"--oauth-url answered {status}{code}; check it, --username, the password and --oauth-scope")
