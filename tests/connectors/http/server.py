"""A web server on loopback that answers as a test tells it to, and keeps what it was asked."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


@dataclass
class Asked:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2]))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Answer:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Bytes for the socket, after which it is closed. `drip` is repeated until the client hangs up."""

    start: bytes = b""
    drip: bytes | None = None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        asked = Asked(self.command, self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0)))
        self.server.asked.append(asked)
        answers = self.server.answers.get(asked.path, [Answer(status=404)])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        answer = answer(asked) if callable(answer) else answer
        with suppress(OSError):
            if isinstance(answer, Raw):
                self.wfile.write(answer.start)
                while answer.drip is not None and not self.server.closing.wait(0.02):
                    self.wfile.write(answer.drip)
                return
            answer = answer if isinstance(answer, Answer) else Answer(answer)
            body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
            self.send_response_only(answer.status)
            for name, value in {"Content-Length": len(body), **answer.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.asked, self.answers, self.closing = [], {}, threading.Event()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def on(self, path, *answers):
        """In turn, and the last from then on. Each is JSON data, bytes, an `Answer`, a `Raw`, or a function to one."""
        self.answers[path] = list(answers)

    def to(self, path):
        return [asked for asked in self.asked if asked.path == path]


@contextmanager
def running_server(tls=None):
    with Server(tls) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
