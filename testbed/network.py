"""A poor network between a browser and a daemon, as a proxy on loopback."""

import random
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Network(ThreadingHTTPServer):
    """Delays every request by `latency`, and of the API's requests drops a share: half on the way, half coming back.

    `lose` and `lose_reply` choose more to drop, by their method and path. `requests` lists all that came.
    """

    request_queue_size = 64

    def __init__(self, url, latency=0.0, loss=0.0):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.latency, self.loss = url.removeprefix("http://"), latency, loss
        self.url, self.requests, self.random = f"http://127.0.0.1:{self.server_port}", [], random.Random(0)
        self.mend()
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def mend(self):
        self.lose = self.lose_reply = lambda _: False

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(BaseHTTPRequestHandler):
    """One connection for each request, or a browser would repeat a dropped one by itself."""

    def relay(self):
        network, request = self.server, f"{self.command} {self.path}"
        luck = network.random.random() if self.path.startswith("/api/") else 1
        with suppress(OSError, HTTPException), closing(HTTPConnection(network.target, timeout=60)) as daemon:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            network.requests.append(request)
            time.sleep(network.latency / 2)
            if luck < network.loss / 2 or network.lose(request):
                return
            daemon.request(self.command, self.path, body, dict(self.headers))
            reply = daemon.getresponse()
            content = reply.read()
            time.sleep(network.latency / 2)
            if luck < network.loss or network.lose_reply(request):
                return
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = relay
