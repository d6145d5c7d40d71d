import pytest

from loader.errors import ProjectError


def test_claims_hold_in_any_case(judge):
    claims = "[CITY is present, pay IS ABSENT, id IS OF TYPE INTEGER, 'age is of type (decimal(10, 2), int)']"
    assert judge(f"{{kind: columns, mapping: nobody, expected: {claims}}}") is None


def test_each_false_claim_is_named(judge):
    claims = "[citty IS PRESENT, id IS ABSENT, age IS OF TYPE long]"
    assert judge(f"{{kind: columns, mapping: people, expected: {claims}}}").split("\n  ") == [
        "column 'citty' is missing. Did you mean 'city'?",
        "column 'id' is not expected",
        "column 'age' is of type int, not bigint",
    ]


@pytest.mark.parametrize("claim", ["id IS THERE", "id IS OF TYPE whole"])
def test_a_claim_that_is_none_is_a_mistake_in_the_project(judge, claim):
    with pytest.raises(ProjectError, match=r"main.yml:5: .*(cannot understand|is not a type)"):
        judge(f"{{kind: columns, mapping: people, expected: {claim}}}")
