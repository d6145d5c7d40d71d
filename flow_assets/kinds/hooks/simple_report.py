from collections.abc import Iterator
from typing import Annotated, Literal

from flow_assets.common.errors import BuildError
from flow_assets.core.hook import Event, Hook, HookStatus
from flow_assets.core.relations.destination import Mode
from flow_assets.storage.store import parent
from flow_assets.storage.stores import Stores
from loader.models import Mark
from loader.secrets import redact


class SimpleReportHook(Hook):
    """Writes a text file at the end of a lifecycle, with a line for each phase of each target.

    ```yaml
    kind: simpleReport
    location: $basedir/report.txt
    mode: append
    ```
    """

    kind: Literal["simpleReport"]
    location: Annotated[str, Mark.PATH]
    """The file, local or on S3."""
    mode: Mode = Mode.OVERWRITE
    """What to do if it exists: `overwrite`, `append`, `ignore` or `error`."""

    def notify(self, event: Event, stores: Stores) -> None:
        if event.category != "lifecycle" or event.outcome is HookStatus.RUNNING:
            return
        store = stores.of(uri := self.scope.uri(self.location))
        earlier = store.read(uri)
        if earlier is not None and self.mode is Mode.ERROR:
            raise BuildError(f"{uri} exists, and the mode is 'error'")
        if earlier is None or self.mode is not Mode.IGNORE:
            kept = earlier if earlier and self.mode is Mode.APPEND else b""
            store.make_folder(parent(uri))
            store.write(uri, kept + redact("".join(f"{line}\n" for line in self.lines(event))).encode())

    def lines(self, event: Event) -> Iterator[str]:
        arguments = event.reports[0].parameters if event.reports else {}
        title = " ".join([event.labels["project"], event.labels["job"], *(f"{k}={v}" for k, v in arguments.items())])
        yield f"{title}: {event.outcome}"
        for report in event.reports:
            rows = "" if report.rows is None else f", rows: {report.rows}"
            outcome = f"{HookStatus.of([report])}{rows} ({report.total_seconds:.1f} s)"
            yield f"  {report.phase.upper()} {report.label}: {outcome}"
            yield from (f"    {f.name}: {f.message}" for f in report.findings if not f.passed and not report.error)
            yield from (f"    {line}" for line in str(report.error or "").splitlines())
