"""A wait for a lock on files names the holder, and ends."""

import os
import subprocess
import sys
from datetime import timedelta

import pytest

from flow_assets.common.file_locks import locked, shared
from flow_assets.common.lock_waits import LockTimeout
from flow_assets.storage.commit_protocols import WHOLE
from flow_assets.storage.locking import Locks
from flow_assets.storage.stores import Stores

HELD_BY_US = rf"the lock is held by process {os.getpid()} on \S+ since \d{{4}}-"


@pytest.mark.parametrize("place", ["disk", "s3"])
def test_a_location(shop, request, place):
    shop.write("assets.yml", "storage: {lockTimeout: 1s}")
    location = f"{request.getfixturevalue('bucket').url if place == 's3' else shop.data}/out"
    store = Stores(shop.load()).of(location)
    for held, wanted in [("part", WHOLE), (WHOLE, "part")]:
        with (
            Locks(store, location).hold(held),
            pytest.raises(LockTimeout, match=HELD_BY_US),
            Locks(store, location).hold(wanted),
        ):
            pass
    with store.locked(uri := f"{location}.lock"), pytest.raises(LockTimeout, match=HELD_BY_US), store.locked(uri):
        pass


def test_a_file_of_the_state_folder(tmp_path):
    file, timeout = tmp_path / "lock", timedelta(seconds=0.1)
    with locked(file), pytest.raises(LockTimeout, match=HELD_BY_US), shared(file, timeout):
        pass
    reading = "import fcntl, sys; fcntl.flock(file := open(sys.argv[1]), fcntl.LOCK_SH); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", reading, file], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as reader:
        reader.stdout.readline()
        with pytest.raises(LockTimeout, match=f"held by process {reader.pid} on"), locked(file, timeout):
            pass
        reader.kill()
