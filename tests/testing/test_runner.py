from flow_assets.testing.runner import AssertionOutcome

TWO_FAILURES = """
tests:
  first:
    assertions:
      wrong: {kind: sql, query: SELECT 1, expected: 2}
      right: {kind: sql, query: SELECT 1, expected: 1}
  second:
    assertions:
      right: {kind: sql, query: "SELECT id, id / 0 FROM adults", expected: [[1, null]]}
"""


def verdicts(result):
    assert not result.errors, result.errors
    return {verdict.name: verdict.message or "ok" for verdict in result.verdicts}


def test_a_test_inherits_and_the_later_wins(run_tests):
    results = run_tests(
        """
        tests:
          base:
            environment: [age=20, year=2000]
            targets: adults
            overrideRelations:
              people: {kind: mock, records: [[7, $age], [8, null]]}
          other:
            environment: [year=2001]
            overrideMappings:
              extra: {kind: sql, sql: SELECT 'other'}
          child:
            extends: [base, other]
            environment: [age=30]
            targets: shop/adults
            overrideMappings:
              extra: {kind: sql, sql: "SELECT '$test.identifier'"}
            assertions:
              built: {kind: sql, query: SELECT * FROM stored, expected: [[7, 30, 2001]]}
              named: {kind: sql, query: SELECT * FROM extra, expected: shop/child}
        """
    )
    assert verdicts(results["child"]) == {"built": "ok", "named": "ok"}
    assert [result.outcome for result in results.values()] == [
        AssertionOutcome.EMPTY,
        AssertionOutcome.EMPTY,
        AssertionOutcome.PASSED,
    ]


def test_the_first_failure_ends_the_run(run_tests):
    results = run_tests(TWO_FAILURES)
    assert list(verdicts(results["first"])) == ["wrong"]
    assert [result.outcome for result in results.values()] == [AssertionOutcome.FAILED, AssertionOutcome.NOT_RUN]


def test_keep_going_runs_all_also_side_by_side(run_tests):
    results = run_tests(TWO_FAILURES, keep_going=True, workers=2)
    assert list(verdicts(results["first"])) == ["wrong", "right"]
    assert [result.outcome for result in results.values()] == [AssertionOutcome.FAILED, AssertionOutcome.PASSED]


def test_a_failed_target_ends_the_test(run_tests):
    yaml = """
        tests:
          gated:
            environment: [year=2000]
            targets: adults
            fixtures:
              gate:
                kind: validate
                mode: failFast
                assertions: {none: {kind: sql, query: SELECT * FROM people}}
            assertions:
              fine: {kind: sql, query: SELECT 1, expected: 1}
        """
    result = run_tests(yaml)["gated"]
    assert (result.outcome, [r.target for r in result.reports], result.verdicts) == (
        AssertionOutcome.FAILED,
        ["gate"],
        [],
    )
    tolerant = yaml.replace("failFast", "failNever")
    result = run_tests(tolerant)["gated"]
    assert (result.outcome, result.verdicts) == (AssertionOutcome.WITH_ERRORS, [])
    assert verdicts(run_tests(tolerant, keep_going=True)["gated"]) == {"fine": "ok"}
