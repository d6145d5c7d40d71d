"""Hive's spelling of partition folders: `key=value`, with unsafe characters as `%XX`."""

import re
from datetime import datetime

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_UNSAFE = re.compile(r"""[\x00-\x1f"#%'*/:=?\\\x7f{\[\]^]""")


def escape_path_name(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", text)


def unescape_path_name(text: str) -> str:
    return re.sub("%([0-9A-Fa-f]{2})", lambda match: chr(int(match[1], 16)), text)


def partition_text(value: object) -> str:
    """A typed value as Spark spells it in a folder name, before escaping."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ")
    return str(value).lower() if isinstance(value, bool) else str(value)


def folder_name(key: str, value: object) -> str:
    return f"{escape_path_name(key)}={escape_path_name(partition_text(value)) or NULL_PARTITION}"
