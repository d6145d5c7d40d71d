"""A build record for tests that reach a destination without a build."""

from flow_assets.storage.build_record import BuildRecord, Fingerprint


def build_record(project, rows=1):
    nothing = Fingerprint(definitions={}, inputs={}, settings={})
    return BuildRecord(
        project=project,
        target="t",
        created="",
        rows=rows,
        columns=[],
        fingerprint=nothing,
        checks_digest="",
        findings=[],
    )
