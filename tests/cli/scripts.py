"""Many commands for the price of one process."""

import subprocess

from tests.support import FLOW_ASSETS

_BETWEEN = "<next>"


def piped(options, text, **how):
    return subprocess.run([*FLOW_ASSETS, *map(str, options), "shell"], input=text, text=True, **how)


def answers(options, script):
    """For each line of a script: what it prints on both streams. A line that repeats has its last answer."""
    lines = [line.strip() for line in script.strip().splitlines()]
    text = "".join(f"{line}\neval {_BETWEEN}\n" for line in lines)
    printed = piped(options, text, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    assert "Traceback" not in printed
    assert printed.count(_BETWEEN) == len(lines), printed
    return dict(zip(lines, printed.split(f"{_BETWEEN}\n")[:-1], strict=True))
