"""The example in each kind's docstring, put where a project would have it."""

import re
from dataclasses import dataclass
from textwrap import indent

import pytest

from flow_assets.documentation.reference.keys import docstring_of, models_of
from flow_assets.kinds.registry import known_kinds

CHECKED = "relations:\n  checked:\n    kind: file\n    location: $basedir/checked\n"
PLACES = {
    "mapping": "mappings:\n  example:",
    "relation": "relations:\n  example:",
    "target": "targets:\n  example:",
    "connection": "connections:\n  example:",
    "schema": "relations:\n  example:\n    kind: empty\n    schema:",
    "dataset": "targets:\n  example:\n    kind: console\n    input:",
    "assertion": "targets:\n  example:\n    kind: verify\n    assertions:\n      example:",
    "measure": "targets:\n  example:\n    kind: measure\n    measures:\n      example:",
    "schema check": f"{CHECKED}    checks:",
    "column check": f"{CHECKED}    columns:\n      name: id\n      checks:",
    "hook": "hooks:",
    "sink": "metrics:",
}


@dataclass(frozen=True)
class Example:
    category: str
    kind: str
    docstring: str

    @property
    def blocks(self):
        return re.findall(r"```yaml\n(.*?)```", self.docstring, re.DOTALL)

    @property
    def code(self):
        """The Python file that the YAML names."""
        return "".join(re.findall(r"```python\n(.*?)```", self.docstring, re.DOTALL))

    @property
    def file(self):
        return "default-namespace" if self.category in ("hook", "sink") else "module"

    @property
    def text(self):
        assert self.blocks, f"the docstring of the {self.category} '{self.kind}' has no yaml example"
        return f"{PLACES[self.category]}\n{indent(self.blocks[0], ' ' * 8)}"

    @property
    def more_modules(self):
        return self.blocks[1:]


EXAMPLES = [
    Example(category, model.spellings()[0], docstring_of(model))
    for category in known_kinds().categories()
    for model in models_of(known_kinds(), category)
]


def for_each(*categories):
    chosen = [
        pytest.param(example, marks=[pytest.mark.slow] * bool(re.search("shop_db|bigquery|pulsar|hive", example.text)))
        for example in EXAMPLES
        if example.category in categories
    ]
    return pytest.mark.parametrize("example", chosen, ids=lambda example: f"{example.category}-{example.kind}")
