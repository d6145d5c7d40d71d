"""Ports on loopback, where all our servers listen."""

import socket
from contextlib import suppress

from flow_assets.common.errors import BuildError

HOST = "127.0.0.1"


def free_port(*wanted: int) -> int:
    """Returns the first of the wanted ports that is free. 0, the default, stands for any port."""
    for port in wanted or [0]:
        with socket.socket() as probe, suppress(OSError):
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((HOST, port))
            return int(probe.getsockname()[1])
    raise BuildError(f"the port {port} is in use", hint="Choose another with --port.")


def answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
