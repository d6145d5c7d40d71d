import pytest

from tests.watching.rig import Rig


@pytest.fixture
def rig(shop):
    return Rig(shop)
