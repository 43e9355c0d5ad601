"""Turns every error into an HTTP status, and a JSON body with one plain sentence."""

from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import Response

from kinestream.errors import BrokerError, InputError, KinestreamError, MissingError
from kinestream_schemas.gateway import Problem

# An error gets the status of the first class here that it belongs to.
STATUSES = {MissingError: 404, InputError: 422, BrokerError: 503, ClientDisconnect: 400, Exception: 500}
HANDLED_ERRORS = (
    HTTPException,
    RequestValidationError,
    WebSocketRequestValidationError,
    KinestreamError,
    ClientDisconnect,
)


def problem_response(_: HTTPConnection, error: Exception) -> Response:
    headers = None
    if isinstance(error, HTTPException):
        status, text, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError | WebSocketRequestValidationError):
        fault = error.errors()[0]
        status, text = 422, f"{fault['loc'][1]}: {fault['msg']}"
    else:
        status, text = next(code for kind, code in STATUSES.items() if isinstance(error, kind)), str(error)
    body = Problem(detail=text.encode(errors="replace").decode()).model_dump_json()
    return Response(body, status, headers, "application/json")
