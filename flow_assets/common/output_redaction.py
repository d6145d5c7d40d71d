"""Masks secrets in what others write to standard output and error: the JVM, its Python workers, and libraries."""

import os
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from loader.secrets import redact

_SECONDS_TO_DRAIN = 5


class RedactingPipe:
    """A pipe whose lines reach a descriptor without their secrets. It lasts as long as any process can write to it."""

    def __init__(self, destination: int, clean: Callable[[str], str] = redact) -> None:
        self._clean = clean
        reading, self.entry = os.pipe()
        self._mark, self._drained = f"{uuid.uuid4().hex}\n".encode(), threading.Event()
        self._destination = os.dup(destination)
        threading.Thread(target=self._pass_on, args=[reading, self._destination], daemon=True).start()

    def _pass_on(self, reading: int, copy: int) -> None:
        with open(reading, "rb") as lines, open(copy, "wb"):
            for line in lines:
                # Writers would block if a full disk or a closed terminal ended the reading.
                with suppress(OSError):
                    text = self._clean(line.removesuffix(self._mark).decode(errors="replace"))
                    os.write(self._destination, text.encode())
                if line.endswith(self._mark):
                    self._drained.set()

    def follow(self, descriptor: int) -> None:
        """Sends all further output to this descriptor."""
        self._destination = descriptor

    def close(self) -> None:
        """Waits for what has been written so far."""
        _flush()
        os.write(self.entry, self._mark)
        os.close(self.entry)
        self._drained.wait(_SECONDS_TO_DRAIN)


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            stream.flush()


@contextmanager
def redacted_output(*, lasting: bool = False) -> Iterator[None]:
    """Masks this process's output during the block, and for good that of a JVM that starts in it.

    With `lasting`, that JVM's later output goes where this process's then does, such as into the log of a later run.
    """
    _flush()
    with ExitStack() as stack:
        for descriptor in (1, 2):
            before, pipe = os.dup(descriptor), RedactingPipe(descriptor)
            if lasting:
                stack.callback(pipe.follow, descriptor)
            stack.callback(os.close, before)
            stack.callback(os.dup2, before, descriptor)
            stack.callback(pipe.close)
            os.dup2(pipe.entry, descriptor)
        yield
