import shutil

import pytest
from gallery.galleries import NAMES, people, probe

from sidelobe.cli import main
from sidelobe.data.generated import write_people


@pytest.fixture(scope="session")
def _site(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    write_people(site / "people", people(NAMES[:2]))
    write_people(site / "others", people(NAMES[2:8]))
    write_people(site / "probes", {name: [probe(name)] for name in ("alice", "bruno", "ismail")})
    assert main(["enroll", f"{site}/door", f"{site}/people", "--impostors", f"{site}/others"]) == 0
    return site


@pytest.fixture
def site(_site, tmp_path, monkeypatch):
    """Work in a folder with `people`, `others`, `probes` and their gallery `door`."""
    monkeypatch.delenv("SIDELOBE_PASSPHRASE", raising=False)
    monkeypatch.chdir(shutil.copytree(_site, tmp_path / "site"))
    return tmp_path / "site"
