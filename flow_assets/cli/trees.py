"""Dependencies and columns, drawn as trees."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from loader.entities import Mapping, Read, Target, mappings_named_in, reads_of
from loader.errors import FlowAssetsError
from loader.field_types import Column
from loader.resources import ResourceIndex
from loader.scope import Scope
from loader.templating import to_text

T = TypeVar("T")


def _drawn(root: T, expand: Callable[[T], tuple[str, Sequence[T]]]) -> Iterator[str]:
    """`expand` gives an item's text and children. No recursion, since a chain of mappings may be long."""
    pending = [(root, "", "")]
    while pending:
        item, branch, indent = pending.pop()
        text, children = expand(item)
        yield branch + text
        for index, child in enumerate(reversed(children)):
            pending.append((child, indent + ("├─ " if index else "└─ "), indent + ("│  " if index else "   ")))


def column_tree(name: str, columns: Sequence[Column]) -> str:
    def expand(column: Column | None) -> tuple[str, Sequence[Column | None]]:
        if column is None:
            return name, columns
        kind = column.type.name if column.type.members else column.type.ddl(lengths=True).lower()
        note = f"  # {' '.join(column.description.split())}" if column.description else ""
        return f"{column.name}: {kind}{'' if column.nullable else ' not null'}{note}", column.type.members

    return "\n".join(_drawn(None, expand))


def dependency_tree(root: Mapping | Target, scope: Scope) -> str:
    """Down to the relations that are read. For a target, on through the targets that write them."""
    writers = _writers(scope) if isinstance(root, Target) else ResourceIndex[Target]()
    seen: set[object] = set()

    def written_by(resources: Sequence[Any]) -> list[Target]:
        return [target for resource in resources for target in writers.overlapping(resource)]

    def expand(item: Any) -> tuple[str, Sequence[Any]]:
        children: list[Any]
        if isinstance(item, Read):
            children = written_by(item.resources())
        elif isinstance(item, Mapping):
            children = [*(ref.get() for ref in item.inputs()), *item.own_reads()]
        else:
            refs = mappings_named_in(item)
            indirect = {read.identity for read in reads_of(refs)}
            of_relations = {resource for read in item.reads() for resource in read.resources()}
            children = [
                *(ref.get() for ref in refs),
                *(read for read in item.reads() if read.identity not in indirect),
                *written_by([resource for resource in item.requires() if resource not in of_relations]),
                *(item.scope.entity("target", name) for name in item.after),
            ]
        if children and _key(item) in seen:
            return f"{_title(item)}, as above", []
        seen.add(_key(item))
        return _title(item), list({_key(child): child for child in children}.values())

    return "\n".join(_drawn(root, expand))


def _key(item: object) -> object:
    return item.identity if isinstance(item, Read) else id(item)


def _title(item: Any) -> str:
    if not isinstance(item, Read):
        return " ".join(filter(None, [item.category, item.name, f"({item.kind})"]))
    shortened = {key: [*v[:1], "...", *v[-1:]] if len(v) > 3 else v for key, v in item.selection.items()}
    return _title(item.relation) + "".join(f" {key}={','.join(map(to_text, v))}" for key, v in shortened.items())


def _writers(scope: Scope) -> ResourceIndex[Target]:
    writers: ResourceIndex[Target] = ResourceIndex()
    for name in scope.project.definitions["target"]:
        # One that needs another job's parameters has no place to compare.
        with suppress(FlowAssetsError):
            target = scope.entity("target", name)
            for resource in target.provides():
                writers.add(resource, target)
    return writers
