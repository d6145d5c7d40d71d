import threading

import pytest
from py4j.clientserver import ClientServerConnection
from py4j.protocol import Py4JNetworkError

from flow_assets.engines.spark.gateway import retry_calls_after_ctrl_c


@pytest.fixture
def call_on_a_doomed_connection(spark, monkeypatch):
    """The call needs a new connection, which is closed as it opens."""
    client = spark.sparkContext._gateway._gateway_client
    monkeypatch.setattr(client, "send_command", client.send_command)
    retry_calls_after_ctrl_c()
    connect, doomed, caller = ClientServerConnection.connect_to_java_server, [], threading.current_thread()

    def connect_or_fail(connection):
        # Py4J's finalizer connects from a thread of its own.
        if doomed and threading.current_thread() is caller:
            raise doomed.pop()
        connect(connection)

    def call():
        spark.conf.get("spark.sql.ansi.enabled")
        client.get_thread_connection().close()
        doomed.append(Py4JNetworkError("Answer from Java side is empty"))
        return spark.conf.get("spark.no.such.key", "answered")

    monkeypatch.setattr(ClientServerConnection, "connect_to_java_server", connect_or_fail)
    return call


def test_tidying_up_after_ctrl_c_survives_a_closed_connection(call_on_a_doomed_connection):
    try:
        raise KeyboardInterrupt
    except KeyboardInterrupt:
        assert call_on_a_doomed_connection() == "answered"


def test_other_calls_are_not_sent_again(call_on_a_doomed_connection):
    with pytest.raises(Py4JNetworkError):
        call_on_a_doomed_connection()
