"""Logs go to standard error. A service's are JSON lines, unless that is a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

REPEAT_AFTER_S = 5.0  # Each line of code may log a warning or an error only this often.

log = logging.getLogger(__name__)


class JsonLines(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "message": record.getMessage(),
        }
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return json.dumps(fields)


def start_logging(service: str | None = None) -> None:
    """Silences other libraries' logs, since a failure to start is raised and then explained in one line."""
    logging.basicConfig(
        level=logging.CRITICAL,
        format="%(asctime)s %(levelname)s %(message)s" if service else "%(message)s",
    )
    logging.getLogger("kinestream").setLevel(logging.INFO)
    last_logged: dict[tuple[str, int] | str, float] = {}

    def is_within_rate_limit(record: logging.LogRecord) -> bool:
        """An outage, or a sensor that sends nonsense, would repeat one line hundreds of times a second.

        A command that is not a service holds back only exact repeats, so that it names every damaged file.
        """
        source = (record.pathname, record.lineno) if service else record.getMessage()
        if record.levelno > logging.INFO and record.created - last_logged.get(source, 0.0) < REPEAT_AFTER_S:
            return False
        last_logged[source] = record.created
        return True

    handler = logging.getLogger().handlers[0]
    handler.filters = [is_within_rate_limit]
    if service and not sys.stderr.isatty():
        handler.setFormatter(JsonLines(service))
        sys.excepthook = lambda _kind, error, _trace: log.critical("%s has crashed", service, exc_info=error)
