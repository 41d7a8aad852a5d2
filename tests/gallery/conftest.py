import pytest
from gallery.galleries import calibrated


@pytest.fixture(scope="session")
def _door_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("door") / "door.sidelobe"
    calibrated(path).close()
    return path.read_bytes()


@pytest.fixture
def door(tmp_path, _door_bytes):
    """A calibrated gallery file of the test's own."""
    (tmp_path / "door.sidelobe").write_bytes(_door_bytes)
    return tmp_path / "door.sidelobe"
