"""Cameras on loopback. Each connection follows the next line of a script: (frames to send, "drop" or "stall")."""

import socketserver
import ssl
import struct
import subprocess
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from fractions import Fraction
from io import BytesIO

import av

from kinestream.vision.pictures import encode_jpeg

LOGIN = "admin:s3cret"


class _Camera(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError, ssl.SSLError):
            while (request := self.read_request()) and not self.answer(*request):
                pass

    def read_request(self):
        lines = [line.decode().strip() for line in iter(lambda: self.rfile.readline().strip(), b"")]
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines[1:])}
        self.server.requests += lines[:1]
        self.path = lines[0].split()[1] if lines else None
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
        return self.play(lambda frames: (part % (len(jpeg), jpeg) for jpeg in map(encode_jpeg, frames)))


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


def redirecting(kind, url):
    """A kind of camera that sends every request on to another URL."""

    class Redirect(kind):
        def answer(self, method, headers):
            status = f"{kind.scheme.upper()}/1.0 302 Moved"
            self.reply(status, f"CSeq: {headers.get('cseq')}", f"Location: {url}")
            return True

    return Redirect


def playlist(*segment_urls, frames=()):
    """A kind of camera that serves a finished HLS playlist, and the frames at any path that ends in .ts."""
    segment = BytesIO()
    with av.open(segment, "w", "mpegts") as container:
        video = container.add_stream("mpeg2video", 25, width=64, height=48)
        for frame in (*map(av.VideoFrame.from_ndarray, frames), None):
            container.mux(video.encode(frame))
    entries = "".join(f"#EXTINF:1,\n{url}\n" for url in segment_urls)
    text = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n{entries}#EXT-X-ENDLIST\n"

    class Playlist(Http):
        def answer(self, method, headers):
            if not _allowed(headers):
                return super().answer(method, headers)
            body = segment.getvalue() if self.path.endswith(".ts") else text.encode()
            self.reply("HTTP/1.0 200 OK", "Content-Type: application/x-mpegurl", f"Content-Length: {len(body)}")
            self.wfile.write(body)
            return True

    return Playlist


def certificate(file, name, alternative=None, issuer=None):
    """Writes a certificate, and its key beside it. It is self-signed unless it has an issuer."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-out", file, "-keyout", file.with_suffix(".key"), "-subj", f"/CN={name}"]
    if alternative:
        command += ["-addext", f"subjectAltName={alternative}"]
    if issuer:
        command += ["-CA", issuer, "-CAkey", issuer.with_suffix(".key"), "-addext", "basicConstraints=CA:false"]
    subprocess.run(command, check=True, capture_output=True)
    return file


@contextmanager
def camera(kind, script, login=LOGIN, tls=None, requests=None):
    """Yields its URL. `tls` is its certificate's file, and `requests` a list that gets each request's first line."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), kind) as server:
        server.script, server.daemon_threads = list(script), True
        server.requests = [] if requests is None else requests
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls, tls.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"{kind.scheme}{'s' * bool(tls)}://{login}@127.0.0.1:{server.server_address[1]}/live?token=s3cret"
        finally:
            server.shutdown()
