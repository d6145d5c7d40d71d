"""Runs the checks of the relation `rows`, and prints what the Pandera script prints.

Usage: python checks_alone.py PROJECT PASSES
"""

import json
import sys
import time
from functools import partial

from flow_assets.core.checks.base import Subject
from flow_assets.core.runtime import Runtime
from flow_assets.core.verification.backend import verify
from flow_assets.core.verification.schema import relation_schema
from flow_assets.engines.selection import start_spark
from flow_assets.kinds.registry import open_project
from flow_assets.storage.stores import Stores
from loader.entities import Read


def main(folder: str, passes: str) -> None:
    project = open_project(folder)
    relation = project.scope().entity("relation", "rows")
    with Runtime(project, Stores(project), partial(start_spark, project)).execution() as execution:
        rows = execution.read(Read(relation, {}))
        for _ in range(int(passes)):
            start = time.perf_counter()
            findings = verify(relation_schema(relation, execution), Subject(rows, execution, relation))
        failed = sorted(finding.name.partition(".")[0] for finding in findings if not finding.passed)
        print(json.dumps({"seconds": time.perf_counter() - start, "failed": failed}))


if __name__ == "__main__":
    main(*sys.argv[1:])
