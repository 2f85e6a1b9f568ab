import pytest

from tests.support.scene import Scene
from tests.support.world import APP


@pytest.fixture
def scene(world):
    return Scene(world.connect, APP, "right")
