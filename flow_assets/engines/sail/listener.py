"""Keeps others away from the Sail server, which asks for no token and would read and write files for anyone."""

from __future__ import annotations

import os
import socket
import stat
import tempfile
from contextlib import ExitStack, suppress

from flow_assets.engines.fallback import NeedsSpark


def stop_listening(address: tuple[str, int]) -> None:
    """Close the server's port, once our connection stands. Raises if it has accepted any other."""
    with ExitStack() as copies:
        listeners = [number for number, each in _sockets_at(address, copies).items() if not _is_connected(each)]
    if len(listeners) != 1:
        raise NeedsSpark("a port of Sail's that cannot be closed")
    # The server goes on waiting at the descriptor, which is now that of a socket without a name.
    with socket.socket(socket.AF_UNIX) as unreachable, tempfile.TemporaryDirectory(dir=_short_folder()) as folder:
        unreachable.bind(f"{folder}/s")
        unreachable.listen()
        unreachable.setblocking(False)
        os.dup2(unreachable.fileno(), listeners[0], inheritable=False)
    with ExitStack() as copies:
        if len(accepted := list(filter(_is_connected, _sockets_at(address, copies).values()))) > 1:
            for each in accepted:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
            raise NeedsSpark("another client at Sail's port")
    _reserve(address)


def _short_folder() -> str:
    """The path of a socket can have about a hundred bytes."""
    return folder if len(os.fsencode(folder := tempfile.gettempdir())) < 80 else "/tmp"


def _reserve(address: tuple[str, int]) -> None:
    """Hold the port until the process ends, so that our client cannot reconnect to a stranger."""
    with socket.socket() as holder, suppress(OSError):
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(address)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
        holder.detach()


def _is_connected(each: socket.socket) -> bool:
    with suppress(OSError):
        return bool(each.getpeername())
    return False


def _sockets_at(address: tuple[str, int], copies: ExitStack) -> dict[int, socket.socket]:
    """Copies of this process's sockets that have the address, by the descriptors of the originals."""
    found: dict[int, socket.socket] = {}
    for number in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(number).st_mode) and number not in (each.fileno() for each in found.values()):
                # The flag keeps a default timeout from changing whether the original blocks.
                kind = socket.SOCK_STREAM | getattr(socket, "SOCK_NONBLOCK", 0)
                if (copy := socket.fromfd(number, socket.AF_INET, kind)).getsockname() == address:
                    found[number] = copies.enter_context(copy)
                else:
                    copy.close()
    return found
