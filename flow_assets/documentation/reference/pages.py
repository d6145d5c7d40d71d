"""The reference: a Markdown page for each kind, each category and each file of a project."""

from collections.abc import Iterator, Sequence, Sized
from typing import Literal, get_args, get_origin

from flow_assets.documentation.reference.json_schema import FILES
from flow_assets.documentation.reference.keys import (
    Category,
    Either,
    Many,
    SelfReading,
    Shape,
    YamlKey,
    docstring_of,
    keys_of,
    models_of,
    shape_of,
    summary_of,
)
from loader.field_types import FieldType
from loader.kinds import Entity, Kinds
from loader.models import Choice, Model
from loader.references import ProjectFile
from loader.sql import Sql

_NOTICE = "<!-- Generated from the models by `make reference`. -->"
_WORDS: dict[object, str] = {
    bool: "true or false", int: "integer", float: "number", object: "anything",
    Sql: "SQL", ProjectFile: "file", FieldType: "[type](../schemas/inline.md#types)",
}  # fmt: skip


def reference_pages(kinds: Kinds) -> dict[str, str]:
    """Returns the text of every reference page, by relative path."""
    pages = {"index.md": _index(kinds), "sail.md": _sail_page()}
    for category in kinds.categories():
        pages[f"{_folder(category)}/README.md"] = _category_page(kinds, category)
        for model in models_of(kinds, category):
            pages[f"{_folder(category)}/{model.spellings()[0]}.md"] = kind_page(model, kinds)
    for file, content in FILES.items():
        title = "Modules" if file == "module" else f"`{file}.yml`"
        pages[f"files/{file}.md"] = _joined(f"# {title}", docstring_of(content), *_tables(keys_of(content)))
    return {path: f"{_NOTICE}\n{text}" for path, text in pages.items()}


def kind_page(model: type[Entity], kinds: Kinds) -> str:
    name, *others = model.spellings()
    shared = _shared_keys(kinds, model.category)
    return _joined(
        f"# The {model.category} `{name}`",
        docstring_of(model),
        f"Also spelled {_codes(others)}." if others else "",
        *_tables([key for key in keys_of(model) if not _is_among(key, shared)]),
        f"It takes the keys of [every {model.category}](README.md#keys): {_codes([key.name for key in shared])}.",
    )


def _shared_keys(kinds: Kinds, category: str) -> list[YamlKey]:
    """Returns the keys that all kinds of the category inherit."""
    first, *others = map(keys_of, models_of(kinds, category))
    if not others:
        return keys_of(kinds.base(category))
    return [key for key in first if all(_is_among(key, keys) for keys in others)]


def _is_among(key: YamlKey, keys: list[YamlKey]) -> bool:
    return any((key.name, key.owner) == (other.name, other.owner) for other in keys)


def _index(kinds: Kinds) -> str:
    def links(category: str) -> str:
        names = (model.spellings()[0] for model in models_of(kinds, category))
        return ", ".join(f"[`{name}`]({_folder(category)}/{name}.md)" for name in names)

    return _joined(
        "# Reference",
        "Keys in **bold** are required. A single value may stand for a list of one. The examples use the mappings "
        "`people` (`id`, `city`, `age`) and `cities` (`country`, `city`), the variable `$basedir`, and the relation "
        "`people_file`, which is `$basedir/input/people.csv`. The connection `shop_db` leads to PostgreSQL, with the "
        "tables `orders` (`id`, `total`) and `job_log`.",
        _table(["Category", "Kinds"], [[f"[{c}]({_folder(c)}/README.md)", links(c)] for c in kinds.categories()]),
        "The keys of each file: " + ", ".join(f"[{file}](files/{file}.md)" for file in FILES) + ".",
        "The functions and casts that [run on Sail](sail.md).",
    )


def _sail_page() -> str:
    # The table imports PySpark, which the page of a single kind does not need.
    from flow_assets.documentation.reference.sail_table import SORTS, cast_rows, function_rows
    from flow_assets.engines.sail.functions import Role

    headings = {Role.SCALAR: "Functions and operators", Role.AGGREGATE: "Aggregates", Role.WINDOW: "Window functions"}
    return _joined(
        "# What runs on Sail",
        "These give Spark's answer on [Sail](../concepts/engines.md). A target that uses anything else runs on Spark. "
        "So does one with a pattern, a format or a value that an entry does not cover.",
        "An argument is of the named sort, or one that Spark casts to it. `=` asks for a literal, `?` marks an "
        "optional argument, and `*` one that may be repeated or left out. These sorts are no names of types:",
        _table(["Sort", "Takes"], [[f"`{sort}`", takes] for sort, takes in SORTS.items()]),
        *(
            part
            for role, heading in headings.items()
            for part in (f"## {heading}", _table(["Names", "Arguments"], function_rows(role)))
        ),
        "## Casts",
        _table(["From", "To"], cast_rows()),
    )


def _category_page(kinds: Kinds, category: str) -> str:
    models = models_of(kinds, category)
    return _joined(
        f"# {category.capitalize()} kinds",
        _table(
            ["Kind", "Summary"], [[f"[`{m.spellings()[0]}`]({m.spellings()[0]}.md)", summary_of(m)] for m in models]
        ),
        f"Without `kind`, it is `{models[0].default_kind}`." if models[0].default_kind else "",
        *_tables(_shared_keys(kinds, category)),
    )


def _tables(keys: list[YamlKey]) -> Iterator[str]:
    """Yields a table of the keys, and one for each nested map."""
    pending: list[tuple[str, str, list[YamlKey]]] = [("", "", keys)] if keys else []
    places: dict[type, str] = {}
    for path, about, found in pending:
        rows = []
        for key in found:
            shape, place = shape_of(key.annotation), f"{path}.{key.name}".lstrip(".")
            models = list(_models_in(shape))
            for model in models:
                if model not in places:
                    places[model] = f"{place}.{_tag(model)}" if models[1:] else place
                    lone = f"A single value stands for `{model.shorthand}`." if model.shorthand else ""
                    pending.append((places[model], _joined(docstring_of(model), lone).strip(), keys_of(model)))
            name = f"**`{key.name}`**" if key.field.is_required() else f"`{key.name}`"
            also = f" (also {_codes(key.spellings[1:])})" if key.spellings[1:] else ""
            rows.append([name + also, _in_words(shape, places), _default(key), key.description])
        yield from (
            f"### `{path}`" if path else "## Keys",
            about,
            _table(["Key", "Value", "Default", "Meaning"], rows),
        )


def _tag(model: type[Model]) -> str:
    """The one `kind` by which a map is told from others in its place, if it has one."""
    words = get_args(model.model_fields["kind"].annotation) if "kind" in model.model_fields else ()
    return str(words[0]) if len(words) == 1 else "map"


def _models_in(shape: Shape) -> Iterator[type[Model]]:
    match shape:
        case Many(item):
            yield from _models_in(item)
        case Either(members):
            yield from (model for member in members for model in _models_in(member))
        case SelfReading(outer, written_as) if outer not in _WORDS:
            yield from _models_in(written_as)
        case type() if issubclass(shape, Model):
            yield shape


def _in_words(shape: Shape, places: dict[type, str]) -> str:
    match shape:
        case Many(item, named):
            inner = _in_words(item, places)
            return f"{'names, each with' if named else 'list of'} {f'({inner})' if ' or ' in inner else inner}"
        case SelfReading(_, Either((first, Category() as category))) if first is str:
            return f"{_in_words(category, places)} reference"
        case Either(members):
            return " or ".join(dict.fromkeys(_in_words(member, places) for member in members))
        case SelfReading(outer, written_as):
            return _WORDS.get(outer) or _in_words(written_as, places)
        case Category(name):
            return "definition" if name == "kind" else f"[{name}](../{_folder(name)}/README.md)"
        case type() if issubclass(shape, Model):
            return f"[{_tag(shape)}](#{places[shape].lower().replace('.', '')})"
        case type() if issubclass(shape, Choice):
            return _codes(list(shape))
    return _codes(get_args(shape)) if get_origin(shape) is Literal else _WORDS.get(shape, "text")


def _default(key: YamlKey) -> str:
    default = None if key.field.is_required() else key.field.default
    if isinstance(default, bool):
        return f"`{str(default).lower()}`"
    if isinstance(default, list) and all(isinstance(item, str) for item in default):
        return _codes(default)
    is_empty = default is None or (isinstance(default, Sized) and len(default) == 0)
    if is_empty or isinstance(default, Model | dict | list) or key.field.default_factory:
        return ""
    text = str(default)
    return f"`{text if text.isprintable() else repr(text)}`"


def _folder(category: str) -> str:
    return category.replace(" ", "-") + "s"


def _codes(words: Sequence[object]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
