"""A network camera on loopback, which sends MJPEG over HTTP and asks for a password."""

import base64
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LOGIN = "admin:SECRET"


@contextmanager
def serving(picture, fps=20):
    """Gives the camera's address. `picture` returns each frame's bytes, or None to send nothing."""
    closed = threading.Event()

    class Webcam(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self):
            admitted = self.headers["Authorization"] == f"Basic {base64.b64encode(LOGIN.encode()).decode()}"
            self.send_response(200 if admitted else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(ConnectionError):
                while admitted and not closed.wait(-time.monotonic() % (1 / fps)):
                    if data := picture():
                        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(data)
                        self.wfile.write(head + data + b"\r\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Webcam) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://{LOGIN}@127.0.0.1:{server.server_port}/video"
        finally:
            closed.set()
            server.shutdown()
