"""How large a project may be. Each bound is far above real use, and turns a hang or a crash into a message."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from loader.errors import Cycle, ProjectError

T = TypeVar("T")


@dataclass(frozen=True)
class Limit:
    most: int
    problem: str
    """The error message, with `{}` for the limit."""
    hint: str | None = None

    def check(self, amount: int, detail: str = "") -> None:
        if amount > self.most:
            raise ProjectError(self.problem.format(f"{self.most:,}") + (detail and f": {detail}"), hint=self.hint)

    def check_chain(self, names: Sequence[str]) -> None:
        if len(names) > self.most:
            self.check(len(names), " -> ".join([*names[:3], "...", names[-1]]))


_ALIASES = "Each alias counts as a copy of its anchor. Use fewer aliases inside anchors, or split the file."
FILE_BYTES = Limit(10_000_000, "the file has more than {} bytes", "Split it, or move its data into a relation.")
YAML_DEPTH = Limit(64, "lists and maps are nested more than {} deep", "Give the inner definitions names of their own.")
YAML_VALUES = Limit(1_000_000, "the file holds more than {} values", _ALIASES)
YAML_TEXT = Limit(FILE_BYTES.most, "the file's values hold more than {} characters", _ALIASES)

TEMPLATE_DEPTH = Limit(20, "the template's directives or brackets are nested more than {} deep")
TEMPLATE_ROUNDS = Limit(100_000, "the template's loops take more than {} rounds")
TEMPLATE_RANGES = Limit(100_000, "the template's ranges hold more than {} numbers")
TEMPLATE_TEXT = Limit(10_000_000, "the template makes a value of more than {} characters")
TEMPLATE_DIGITS = Limit(1_000, "the template has a number of more than {} digits")
TEMPLATE_USES = Limit(1_000, "one template leads to more than {} uses of templates")

VARIABLE_CHAIN = Limit(50, "more than {} variables each need the next")
VIEW_CHAIN = Limit(50, "more than {} views each read the next")
DEFINITION_CHAIN = Limit(20, "more than {} definitions each build on the next")
MAPPING_CHAIN = Limit(
    200, "more than {} mappings each read the next", "Write one of them to a relation, and go on from that."
)
SCHEMA_TYPES = Limit(100_000, "the schema has more than {} types once its references are written out")
RANGE_VALUES = 100_000


def followed(category: str, path: tuple[str, ...], name: str, limit: Limit = DEFINITION_CHAIN) -> tuple[str, ...]:
    """The path with one more step. Raises for a cycle, and for a chain that is too long."""
    if name in path:
        raise Cycle(category, [*path[path.index(name) :], name])
    limit.check_chain([*path, name])
    return (*path, name)


@dataclass
class Resolver(Generic[T]):
    """Works out named things that need each other, each once. Its verdict does not hang on the order of asking."""

    category: str
    limit: Limit = DEFINITION_CHAIN
    path: tuple[str, ...] = ()
    """The names that are being resolved, outermost first."""
    _values: dict[str, T] = field(default_factory=dict)
    _longest: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The longest chain that starts at each."""

    def get(self, name: str, compute: Callable[[], T]) -> T:
        outer = self.path
        if name not in self._values:
            self.path = followed(self.category, outer, name, self.limit)
            self._longest[name] = (name,)
            try:
                self._values[name] = compute()
            finally:
                self.path = outer
        if outer:
            self.limit.check_chain(outer + self._longest[name])
            self._longest[outer[-1]] = max(self._longest[outer[-1]], (outer[-1], *self._longest[name]), key=len)
        return self._values[name]
