"""Runs a build in a process of its own, stops it at a chosen step, and kills it or lets it go on."""

import copy
import multiprocessing
import os
import signal
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil
from pyspark.sql import SparkSession

from flow_assets.engines.sail.server import temporary_folder
from flow_assets.engines.selection import start_spark
from flow_assets.storage import commit_protocols, digests
from tests.kills.steps import Step, Watch, refuse_exchange
from tests.support import is_alive, processes_below, wait_for

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.kills.preload"])
# A new Connect session would compile every query again.
_SESSION = uuid.uuid4()
_PATIENCE = 300


@dataclass(frozen=True)
class Outcome:
    status: str
    error: str | None


@dataclass(frozen=True)
class At:
    """The first step that has these values."""

    number: int | None = None
    phase: str | None = None
    action: str | None = None
    path: str | None = None

    def __call__(self, step):
        return all(wanted in (None, getattr(step, name)) for name, wanted in vars(self).items())


@dataclass
class After:
    """The step that follows another."""

    earlier: At
    number: int | None = None

    def __call__(self, step):
        if self.number is None and self.earlier(step):
            self.number = step.number + 1
        return step.number == self.number


class Build:
    """Uses the Spark at `connect_url`, or without one starts its own."""

    def __init__(self, site, connect_url, stop=None, **options):
        shop = copy.copy(site.shop)
        shop.start_spark = None
        self.steps = []
        self._pipe, theirs = _FORKS.Pipe()
        arguments = (shop, site.scenario.store, dict(os.environ), connect_url, stop, options, theirs)
        self._child = _FORKS.Process(target=_build, args=arguments, daemon=True)
        self._child.start()
        theirs.close()
        self.pid, self._stop = self._child.pid, stop

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._child.is_alive():
            self.kill()
        self._pipe.close()

    def _next(self):
        assert self._pipe.poll(_PATIENCE), f"the build hangs after {self.steps[-1:]}"
        if isinstance(message := self._pipe.recv(), Step):
            self.steps.append(message)
        return message

    def reach(self, wanted=None):
        """Waits for the step at which it stops, or for another that it passes."""
        while isinstance(message := self._next(), Step):
            if (wanted or self._stop)(message):
                return message
        raise AssertionError(f"the build ended before {wanted or self._stop}: {message}")

    def resume(self):
        self._pipe.send(None)

    def finish(self):
        while isinstance(message := self._next(), Step):
            pass
        below = processes_below(self.pid)
        self._pipe.send(None)
        self._child.join()
        wait_until_gone(below)
        return message

    def kill(self):
        below = processes_below(self.pid)
        self._child.kill()
        self._child.join()
        assert self._child.exitcode == -9
        wait_until_gone(below)

    def kill_at_once(self):
        """For a build without processes of its own. False if it had already ended."""
        self._child.kill()
        self._child.join()
        with suppress(EOFError, OSError):
            while isinstance(self._next(), Step):
                pass
            return False
        return True

    @contextmanager
    def paused(self):
        """All its threads stand still, also the one that renews its lease."""
        os.kill(self.pid, signal.SIGSTOP)
        wait_for(lambda: psutil.Process(self.pid).status() == psutil.STATUS_STOPPED, "the build to stand still")
        try:
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def kill_jvm(self):
        (jvm,) = jvms_among(processes_below(self.pid))
        jvm.kill()
        wait_until_gone([jvm])


def jvms_among(processes):
    return [process for process in processes if is_alive(process) and process.name() == "java"]


def wait_until_gone(processes):
    try:
        wait_for(lambda: not any(map(is_alive, processes)), f"the end of {processes}", seconds=120)
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _build(shop, store, environment, connect_url, stop, options, pipe):
    def before(step):
        nonlocal stop
        pipe.send(step)
        if stop and stop(step):
            stop = None
            pipe.recv()

    def spark():
        if connect_url:
            return SparkSession.builder.remote(f"{connect_url}/;session_id={_SESSION}").getOrCreate()
        return start_spark(shop.load())

    os.environ.clear()
    os.environ.update(environment)
    # This sweeps what killed builds have left, in steps whose number differs from one build to the next.
    temporary_folder()
    # Whether digests are kept, in a step of its own, would depend on how soon the build follows its input.
    digests.is_at_rest = lambda _: False
    shop.start_spark, watch = spark, Watch(shop.folder.parent, before).install()
    if store == "nfs":
        commit_protocols.exchange = refuse_exchange
    (report,) = shop.run(progress=watch, **options).values()
    pipe.send(Outcome(str(report.status), str(report.error) if report.error else None))
    pipe.recv()
    os._exit(0)
