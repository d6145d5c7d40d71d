from typing import ClassVar, Literal

from flow_assets.kinds.targets.assertion_base import AssertingTarget, ErrorMode
from loader.phases import Phase


class ValidateTarget(AssertingTarget):
    """Runs assertions before anything is built. If it fails, the job builds nothing.

    Once it has passed, it is skipped until a definition or the data that it reads changes.

    ```yaml
    kind: validate
    assertions:
      one_row_each: {kind: uniqueKey, mapping: people, key: id}
    ```
    """

    phase: ClassVar[Phase] = Phase.VALIDATE

    kind: Literal["validate"]
    mode: ErrorMode = ErrorMode.FAIL_FAST
    """`failFast` stops at the first failure and `failAtEnd` runs all first. `failNever` only warns, with exit code 2,
    unless an assertion cannot run."""
