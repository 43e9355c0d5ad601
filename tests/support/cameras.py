"""Cameras on loopback. Each connection follows the next line of a script: (frames to send, "drop" or "stall")."""

import socketserver
import struct
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from fractions import Fraction

import av

from kinestream.vision.pictures import encode

LOGIN = "admin:s3cret"


class _Camera(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            while (request := self.read_request()) and not self.answer(*request):
                pass

    def read_request(self):
        lines = [line.decode().strip() for line in iter(lambda: self.rfile.readline().strip(), b"")]
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines[1:])}
        return (lines[0].split()[0], headers) if lines else None

    def reply(self, status, *headers, body=""):
        self.wfile.write("\r\n".join([status, *headers, "", body]).encode())

    def play(self, packets_of):
        frames, ending = self.server.script.pop(0) if self.server.script else ([], "stall")
        for packet in packets_of(frames):
            self.wfile.write(packet)
        if ending == "stall":
            self.rfile.read()  # until the client gives up
        return True


def _allowed(headers):
    return headers.get("authorization") == f"Basic {b64encode(LOGIN.encode()).decode()}"


class Http(_Camera):
    """Motion JPEG."""

    scheme = "http"

    def answer(self, method, headers):
        if not _allowed(headers):
            self.reply("HTTP/1.0 401 Unauthorized", 'WWW-Authenticate: Basic realm="camera"')
            return True
        self.reply("HTTP/1.0 200 OK", "Content-Type: multipart/x-mixed-replace; boundary=frame")
        part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
        return self.play(lambda frames: (part % (len(jpeg), jpeg) for jpeg in map(encode, frames)))


class Rtsp(_Camera):
    """H.264 at 25 frames a second, as RTP on the same connection."""

    scheme = "rtsp"
    DESCRIPTION = "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"

    def answer(self, method, headers):
        sequence = f"CSeq: {headers['cseq']}"
        if not _allowed(headers):
            return self.reply("RTSP/1.0 401 Unauthorized", sequence, 'WWW-Authenticate: Basic realm="camera"')
        body = self.DESCRIPTION if method == "DESCRIBE" else ""
        transport = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1"
        self.reply("RTSP/1.0 200 OK", sequence, "Session: 1", transport, f"Content-Length: {len(body)}", body=body)
        return method == "PLAY" and self.play(self.packets)

    def packets(self, frames):
        encoder, sequence = av.CodecContext.create("libx264", "w"), 0
        for number, pixels in enumerate(frames):
            if not number:
                encoder.height, encoder.width, _ = pixels.shape
                encoder.pix_fmt, encoder.time_base, encoder.options = (
                    "yuv420p",
                    Fraction(1, 25),
                    {"tune": "zerolatency"},
                )
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts = number
            units = b"".join(map(bytes, encoder.encode(frame))).split(b"\0\0\1")[1:]
            for unit in units:
                sequence += 1
                header = struct.pack(">BBHII", 0x80, 96 | 0x80 * (unit is units[-1]), sequence, 3600 * (number + 1), 1)
                yield struct.pack(">cBH", b"$", 0, len(header + unit.rstrip(b"\0"))) + header + unit.rstrip(b"\0")


@contextmanager
def camera(kind, script, login=LOGIN):
    """Yields its URL."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), kind) as server:
        server.script, server.daemon_threads = list(script), True
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"{kind.scheme}://{login}@127.0.0.1:{server.server_address[1]}/live?token=s3cret"
        finally:
            server.shutdown()
