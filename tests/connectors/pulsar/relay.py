"""Stands between Pulsar's client and the tests' broker, and changes the order and timing of their frames."""

import socket
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

SUBSCRIBE, MESSAGE, LOOKUP_RESPONSE = 4, 9, 24


def kind_of(frame):
    """After the two sizes comes the command, whose first field is its type."""
    return frame[9]


def _pass_on(source, sink, change):
    with suppress(OSError), source.makefile("rb") as stream:
        while size := stream.read(4):
            for frame in change(size + stream.read(int.from_bytes(size))):
                sink.sendall(frame)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def relaying(broker_url):
    """`to_broker` and `to_client` turn each frame into the frames that are passed on."""
    port = int(broker_url.rpartition(":")[2])

    def to_client(frame):
        # Both ports have five digits, so the sizes hold.
        if kind_of(frame) == LOOKUP_RESPONSE:
            return [frame.replace(b":%d" % port, b":%d" % relay.server_address[1])]
        return relay.to_client(frame)

    class Handler(BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far:
                Thread(target=_pass_on, args=[far, self.request, to_client], daemon=True).start()
                _pass_on(self.request, far, lambda frame: relay.to_broker(frame))

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as relay:
        relay.daemon_threads, relay.url = True, f"pulsar://127.0.0.1:{relay.server_address[1]}"
        relay.to_broker = relay.to_client = lambda frame: [frame]
        Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
