from typing import Literal

from flow_assets.kinds.targets.assertion_base import AssertingTarget, ErrorMode


class VerifyTarget(AssertingTarget):
    """Runs assertions after the build, on published data. If it fails, the run fails and nothing is rolled back.

    Once it has passed, it is skipped until a definition or the data that it reads changes.

    ```yaml
    kind: verify
    assertions:
      nobody_unborn: {kind: expression, mapping: people, expected: age >= 0}
    ```
    """

    kind: Literal["verify"]
    mode: ErrorMode = ErrorMode.FAIL_AT_END
    """`failAtEnd` runs all assertions and `failFast` stops at the first failure. `failNever` only warns, with exit
    code 2, unless an assertion cannot run."""
