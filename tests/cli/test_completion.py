import os
import sys
from pathlib import Path

import pexpect


def test_bash_completes_commands_options_names_and_paths(shop):
    shop.define("mappings: {orders: {}, people: {}}\ntargets: {first: {}, second: {}}\njobs: {nightly: {}}")
    shop.define("mappings: [", "unreadable")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "TERM": "dumb", "HISTFILE": os.devnull, "INPUTRC": os.devnull}
    with pexpect.spawn(
        "bash", ["--norc"], env=env, cwd=shop.folder.parent, encoding="utf-8", timeout=300, dimensions=(24, 200)
    ) as bash:
        bash.sendline('eval "$(flow-assets completion bash)"')
        for typed, completed in {
            "-f proj\tproject.y\t": "-f project/project.yml",
            "-f project map\tsh\to\t--no-\t": "-f project mapping show orders --no-header",
            "-f project target build first,s\t": "-f project target build first,second",
            "-f project plan n\t": "-f project plan nightly",
        }.items():
            # Ctrl-A, and the line is printed instead of run.
            bash.sendline(f"flow-assets {typed}\x01echo is''said ")
            bash.expect(r"issaid flow-assets ([^\r]*)\r")
            assert bash.match[1] == completed
