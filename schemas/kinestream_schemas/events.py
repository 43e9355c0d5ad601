"""The CloudEvents headers that recognitions and associations carry, so that other systems can route them."""

from datetime import UTC, datetime
from urllib.parse import quote


def cloud_event_headers(
    event_id: str, event_type: str, stream: str, subject: str, received: float | None
) -> list[tuple[str, bytes]]:
    """CloudEvents 1.0 attributes, for Kafka's binary content mode."""
    attributes = {
        "content-type": "application/json",
        "ce_specversion": "1.0",
        "ce_id": event_id,
        "ce_type": f"kinestream.{event_type}",
        "ce_source": f"/kinestream/streams/{quote(stream, safe='')}",
        "ce_subject": subject,
    }
    if received is not None:
        attributes["ce_time"] = datetime.fromtimestamp(received, UTC).isoformat()
    return [(name, value.encode()) for name, value in attributes.items()]
