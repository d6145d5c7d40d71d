"""Tables as resources, so that they order targets as paths do."""

import itertools
from collections.abc import Sequence

from loader.entities import Selection
from loader.partition_names import escape_path_name, folder_name
from loader.resources import Resource
from loader.scalars import Key


def table_resource(scheme: str, *names: str) -> Resource:
    """Return a resource such as `hive://database/table`."""
    return Resource(f"{scheme}://" + "/".join(map(escape_path_name, filter(None, names))))


def partition_resources(table: Resource, keys: Sequence[Key], selection: Selection) -> list[Resource]:
    """Return a resource for each selected partition. Keys are sorted, as two relations may order them differently."""
    names = sorted((key.name for key in keys), key=str.lower) if selection else []
    choices = (
        [folder_name(name.lower(), value) for value in selection[name]]
        if name in selection
        else [f"{escape_path_name(name.lower())}=*"]
        for name in names
    )
    return [Resource("/".join([table.uri, *folders])) for folders in itertools.product(*choices)]
