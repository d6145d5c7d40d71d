"""Finds the store behind a location."""

from flow_assets.storage.local import LocalStore
from flow_assets.storage.store import Store
from loader.errors import ProjectError

SCHEMES = ("file",)


def scheme_of(uri: str) -> str:
    """Raises for a scheme that has no store."""
    scheme = "file" if uri.startswith("/") else uri.partition(":")[0]
    if scheme not in SCHEMES:
        raise ProjectError(f"the URL scheme '{scheme}' of {uri} is not supported", hint=f"Known: {', '.join(SCHEMES)}.")
    return scheme


class Stores:
    def __init__(self) -> None:
        self.local = LocalStore()

    def of(self, uri: str) -> Store:
        scheme_of(uri)
        return self.local
