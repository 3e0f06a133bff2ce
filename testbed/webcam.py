"""Network cameras on loopback, which ask for a password: MJPEG over HTTP, and any other answer."""

import base64
import hashlib
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import parse_http_list, parse_keqv_list

LOGIN = "admin:SECRET"
MJPEG = "multipart/x-mixed-replace; boundary=frame"


def make_certificate(folder, name, *options):
    """A certificate for `name`, self-signed unless the options say otherwise. Its key lies beside it, as .key."""
    path = folder / f"{name}.pem"
    command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-subj", f"/CN={name}", "-keyout", path.with_suffix(".key"), "-out", path, *options]
    subprocess.run(command, check=True, capture_output=True)
    return path


def is_signed_in(authorization, digest):
    if not digest:
        return authorization == f"Basic {base64.b64encode(LOGIN.encode()).decode()}"
    if not authorization.startswith("Digest "):
        return False

    def hashed(*parts):
        return hashlib.new(digest.replace("-", ""), ":".join(parts).encode()).hexdigest()

    said, (user, password) = parse_keqv_list(parse_http_list(authorization[7:])), LOGIN.split(":")
    secret, request = hashed(user, "camera", password), hashed("GET", said["uri"])
    return said["response"] == hashed(secret, "once", said["nc"], said["cnonce"], "auth", request)


@contextmanager
def answering(answer, digest=None, certificate=None, heard=None):
    """Gives the camera's address.

    `answer` gets an event that is set at the end, and returns a status, a content type, and bytes or an iterator of
    them. `digest` names the sign-in's algorithm. `heard` collects each request's Authorization header.
    """
    closed = threading.Event()
    challenge = f'Digest qop="auth", nonce="once", algorithm={digest}, ' if digest else "Basic "

    class Webcam(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self):
            authorization = self.headers.get("Authorization", "")
            if heard is not None:
                heard.append(authorization)
            status, kind, body = answer(closed) if is_signed_in(authorization, digest) else (401, "text/plain", b"")
            self.send_response(status)
            self.send_header("WWW-Authenticate", f'{challenge}realm="camera"')
            self.send_header("Content-Type", kind)
            if isinstance(body, bytes):
                self.send_header("Content-Length", len(body))
            with suppress(OSError):
                self.end_headers()
                for data in [body] if isinstance(body, bytes) else body:
                    self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Webcam) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http{'s' if certificate else ''}://{LOGIN}@127.0.0.1:{server.server_port}/video"
        finally:
            closed.set()
            server.shutdown()


def serving(picture, fps=20, **options):
    """An MJPEG camera, as `answering` gives one. `picture` returns each frame's bytes, or None to send nothing."""

    def parts(closed):
        while not closed.wait(-time.monotonic() % (1 / fps)):
            if data := picture():
                yield b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(data), data)

    return answering(lambda closed: (200, MJPEG, parts(closed)), **options)
