"""A proxy on loopback before a test's own server, which fails when told to."""

import contextlib
import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Relay(ThreadingHTTPServer):
    """`mishap(method, path)` may name one: "down" answers 502, "lost" drops the server's answer."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.target = f"http://127.0.0.1:{self.server_port}", target
        self.mishap = lambda method, path: None

    def fail(self, how, times, when=lambda method, path: True):
        left = [how] * times
        self.mishap = lambda method, path: left.pop() if left and when(method, path) else None
        return left

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        mishap = self.server.mishap(self.command, self.path)
        status, content = 502, b"Bad gateway"
        onward = http.client.HTTPConnection(self.server.target.removeprefix("http://"))
        with contextlib.closing(onward), contextlib.suppress(OSError):
            if mishap != "down":
                onward.request(self.command, self.path, body, dict(self.headers))
                answer = onward.getresponse()
                status, content = answer.status, answer.read()
            if mishap != "lost":
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *_):
        pass
