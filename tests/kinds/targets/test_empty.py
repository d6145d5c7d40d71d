import pytest

from loader.phases import Phase


@pytest.mark.parametrize("kind", ["empty", "'null'"])
def test_takes_part_in_no_phase(shop, kind):
    shop.define(f"targets: {{idle: {{kind: {kind}, partition: {{year: 2020}}}}}}")
    assert [shop.build(phase=phase) for phase in Phase] == [{}] * len(Phase)
