"""Opens a camera's URL that may turn out to be a playlist, whose segments FFmpeg would fetch without verifying TLS."""

from contextlib import suppress
from io import BytesIO
from typing import TYPE_CHECKING

from kinestream.errors import InputError
from kinestream.files.camera_tls import PLAIN_PROTOCOLS, Connector, UntrustedError

if TYPE_CHECKING:
    from av.container import InputContainer

PLAYLIST_FORMATS = {"hls", "dash", "concat", "imf"}  # these demuxers open further URLs by themselves
MAX_SEGMENT_BYTES = 256 * 2**20


def open_url(url: str, options: dict[str, str], connector: Connector) -> "InputContainer":
    """Of the playlist formats, only HLS is read."""
    import av

    formats = ",".join(av.formats_available - PLAYLIST_FORMATS)
    try:
        return connector.open(url, options | {"format_whitelist": formats})
    except av.ArgumentError:  # which is how FFmpeg reports a format that is not on the list
        if not url.lower().startswith("http"):
            raise
    options = options | {"format_whitelist": f"hls,{formats}", "protocol_whitelist": PLAIN_PROTOCOLS}
    if url.lower().startswith("http:"):
        with suppress(av.FFmpegError):  # FFmpeg can be left to itself for as long as it needs no TLS
            return av.open(url, "r", "hls", options, timeout=connector.timeout_s)
    fetcher = _Fetcher(connector)
    options |= {"http_persistent": "0", "http_multiple": "0"}  # both need FFmpeg's own connections
    return av.open(fetcher.fetch(url, {}), "r", "hls", options, timeout=connector.timeout_s, io_open=fetcher)


class _Fetcher:
    """PyAV's `io_open` callback, through which the HLS demuxer opens every playlist, key and segment."""

    def __init__(self, connector: Connector) -> None:
        self._connector, self._has_raised = connector, False

    def __call__(self, url: str, flags: int, options: dict[str, str]) -> BytesIO:
        """What cannot be fetched is empty, and the demuxer skips it. PyAV can hold only one exception at a time."""
        import av

        try:
            return BytesIO() if self._has_raised else self.fetch(url, options)
        except UntrustedError:
            self._has_raised = True
            raise
        except (av.FFmpegError, InputError):
            return BytesIO()

    def fetch(self, url: str, options: dict[str, str]) -> BytesIO:
        """FFmpeg's "data" format gives the body as it is, so its logins, byte ranges and decryption still apply."""
        body, range_bytes = BytesIO(), int(options.get("end_offset", 0)) - int(options.get("offset", 0))
        with self._connector.open(url, options, "data") as container:
            for packet in container.demux():
                body.write(bytes(packet))
                if 0 < range_bytes <= body.tell():  # reading past the end of a byte range is an error
                    break
                if body.tell() > MAX_SEGMENT_BYTES:
                    raise InputError(f"a part of its playlist has more than {MAX_SEGMENT_BYTES:,} bytes")
        body.seek(0)
        body.name = url  # the base of a playlist's relative URLs
        return body
