import pytest

from flow_assets.kinds.registry import known_kinds
from loader.errors import ProjectError
from loader.unsupported_kinds import LACKING


@pytest.mark.parametrize(("category", "kind"), [(c, kind) for c, kinds in LACKING.items() for kind in kinds])
def test_a_kind_that_we_lack_is_refused_by_name(shop, category, kind):
    assert kind not in known_kinds().of(category)
    shop.define(f"{category}s:\n  x:\n    whatever: 1\n    kind: {kind}")
    with pytest.raises(ProjectError) as raised:
        shop.load()
    assert f"main.yml:4: {category} 'x': the {category} kind '{kind}' is not supported\n" in str(raised.value)
    assert "Did you mean" not in raised.value.hint
