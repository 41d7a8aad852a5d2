import os
from pathlib import Path
from typing import NamedTuple

import pytest

from sidelobe.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def real_data():
    """The folder of research sets described in data/README.md."""
    if not os.environ.get("SIDELOBE_DATA"):
        pytest.skip("SIDELOBE_DATA is not set")
    return Path(os.environ["SIDELOBE_DATA"])
