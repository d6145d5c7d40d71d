"""From the name of a project's file to its text."""

import re
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from loader.decoding import NoText, decoder_for
from loader.errors import Location, ProjectError, located
from loader.limits import FILE_BYTES


def scheme_of(name: str) -> str:
    """Returns the URL scheme, or an empty string for a plain path."""
    return match[1].lower() if (match := re.match(r"([A-Za-z][A-Za-z0-9+.-]*):", name)) else ""


def local_path(name: str) -> Path | None:
    """Returns the path of a plain name or `file:` URL, keeping `#` and `?`. None for any other URL."""
    if scheme_of(name) == "file":
        return Path(unquote(re.sub(r"^file:(//[^/]*)?", "", name, flags=re.IGNORECASE)))
    return None if scheme_of(name) else Path(name)


def read_text(path: Path) -> str:
    """Reads a project's text file. Raises `OSError` if it cannot be opened."""
    with path.open("rb") as stream:
        return text_of(stream, str(path))


def text_of(stream: IO[bytes], name: str, declared: str | None = None) -> str:
    """Decodes by the byte-order mark, else as declared, else as UTF-8, and normalizes line endings."""
    content = stream.read(FILE_BYTES.most + 1)
    with located(Location(name, 1)):
        FILE_BYTES.check(len(content))
    try:
        text = decoder_for(content, declared).text(content)
    except NoText as error:
        message = f"not a text file in {error.encoding}: {error}"
        raise ProjectError(message, location=Location(name, error.line), hint="Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
