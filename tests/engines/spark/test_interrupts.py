import threading

import pytest
from py4j.clientserver import ClientServerConnection
from py4j.protocol import Py4JError, Py4JNetworkError

from flow_assets.engines.spark.interrupts import interrupt_all, restoring_ctrl_c


@pytest.fixture
def sent(spark, monkeypatch):
    """The commands that reach the JVM. The first one finds its connection closed."""
    send, commands, caller = ClientServerConnection.send_command, [], threading.current_thread()
    failures = [Py4JNetworkError("Error while sending or receiving")]

    def send_or_fail(connection, command):
        # Py4J's finalizer calls from a thread of its own.
        if threading.current_thread() is caller:
            if failures:
                raise failures.pop()
            commands.append(command)
        return send(connection, command)

    monkeypatch.setattr(ClientServerConnection, "send_command", send_or_fail)
    return commands


def tidy_up_after(error, action):
    with restoring_ctrl_c():
        try:
            raise error
        finally:
            action()


def test_queries_are_stopped_despite_a_closed_connection(spark, sent):
    interrupt_all(spark)
    assert sum("interruptAll" in command for command in sent) == 1


@pytest.mark.parametrize(("first", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (ValueError, Py4JError)])
def test_a_closed_connection_does_not_hide_ctrl_c(spark, sent, first, raised):
    with pytest.raises(raised):
        tidy_up_after(first, spark.getTags)


def test_another_failure_after_ctrl_c_is_reported(tmp_path):
    with pytest.raises(FileNotFoundError):
        tidy_up_after(KeyboardInterrupt, (tmp_path / "absent").unlink)
