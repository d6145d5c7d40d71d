"""Stands between a client and the tests' S3 server, and misbehaves on request."""

import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support import wait_for

SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers))
        fault = self.server.faults.pop(0) if self.server.faults else None
        self.close_connection = True
        if fault == "throttle":
            return self.answer(503, [("Content-Length", len(SLOW_DOWN))], SLOW_DOWN)
        if isinstance(fault, tuple):
            return self.answer(*fault)
        if fault == "hang up":
            return None
        target = urlsplit(self.path)
        upstream = HTTPConnection("127.0.0.1", self.server.upstream_port)
        headers = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
        upstream.request(self.command, target.path + (f"?{target.query}" if target.query else ""), body, headers)
        reply = upstream.getresponse()
        content = reply.read()
        upstream.close()
        if fault == "lose the reply":
            return None
        return self.answer(
            reply.status, reply.getheaders(), content[: len(content) // 2] if fault == "cut" else content
        )

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in [*headers, ("Connection", "close")]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = relay


@contextmanager
def faulty_proxy(upstream_port):
    """Each request takes the next of `faults`, if any is left, and is added to `seen`. A tuple is a whole reply."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.upstream_port, server.faults, server.seen = upstream_port, [], []
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def delayed_renewal(proxy):
    """Waits for the next request that renews a lease, and holds it back until the block ends."""
    first, has_come, may_pass = threading.Lock(), threading.Event(), threading.Event()

    class Delaying(Handler):
        def do_PUT(self):
            if self.path.endswith(".lock") and "If-Match" in self.headers and first.acquire(blocking=False):
                has_come.set()
                may_pass.wait()
            self.relay()

    proxy.RequestHandlerClass = Delaying
    try:
        wait_for(has_come.is_set, "a renewal")
        yield
    finally:
        may_pass.set()
