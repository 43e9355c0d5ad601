"""Opens a camera's URL that may turn out to be a playlist, whose segments FFmpeg would fetch without verifying TLS."""

from contextlib import suppress
from io import BytesIO

import av
from av.container import InputContainer

from kinestream.errors import InputError
from kinestream.files.camera_tls import PLAIN_PROTOCOLS, UntrustedError, VerifyingOpener

PLAYLIST_FORMATS = {"hls", "dash", "concat", "imf"}  # These demuxers open further URLs by themselves.
MAX_SEGMENT_BYTES = 256 * 2**20  # A segment is held in memory whole.


def open_url(url: str, options: dict[str, str], opener: VerifyingOpener) -> InputContainer:
    """Tries the URL as plain media, then as HLS with no TLS, then as HLS through our own verifying fetcher."""
    formats = ",".join(av.formats_available - PLAYLIST_FORMATS)
    try:
        return opener.open(url, options | {"format_whitelist": formats})
    except av.ArgumentError:  # This is how FFmpeg reports a format that is not on the list.
        if not url.lower().startswith("http"):
            raise
    options = options | {"format_whitelist": f"hls,{formats}", "protocol_whitelist": PLAIN_PROTOCOLS}
    if url.lower().startswith("http:"):
        with suppress(av.FFmpegError):  # FFmpeg may fetch plain HTTP itself. It fails if it meets TLS.
            return av.open(url, "r", "hls", options, timeout=opener.timeout_s, metadata_errors="replace")
    fetcher = _Fetcher(opener)
    options |= {"http_persistent": "0", "http_multiple": "0"}  # Both need FFmpeg's own connections.
    return av.open(
        fetcher.fetch(url, {}),
        "r",
        "hls",
        options,
        timeout=opener.timeout_s,
        io_open=fetcher,
        metadata_errors="replace",
    )


class _Fetcher:
    """PyAV's `io_open` callback, through which the HLS demuxer opens every playlist, key and segment."""

    def __init__(self, opener: VerifyingOpener) -> None:
        self._opener, self._has_raised = opener, False

    def __call__(self, url: str, flags: int, options: dict[str, str]) -> BytesIO:
        """Returns an empty file, which the demuxer skips, for what cannot be fetched.

        An untrusted certificate is raised instead, but only once, because PyAV can hold only one exception at a time.
        """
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
        with self._opener.open(url, options, "data") as container:
            for packet in container.demux():
                body.write(bytes(packet))
                if 0 < range_bytes <= body.tell():  # Reading past the end of a byte range is an error.
                    break
                if body.tell() > MAX_SEGMENT_BYTES:
                    raise InputError(f"a part of its playlist has more than {MAX_SEGMENT_BYTES:,} bytes")
        body.seek(0)
        body.name = url  # A playlist's relative URLs are resolved against this.
        return body
