"""Small galleries of generated people, and a look inside their files."""

import functools
import os
import sqlite3
import traceback
from contextlib import closing

import pytest

from sidelobe import Gallery
from sidelobe.data.generated import generate_person

NAMES = ["alice", "bruno", "chidi", "dmitri", "esther", "farida", "gustav", "hanako", "ismail", "jolene"]
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@functools.cache
def _shots(name):
    return generate_person(NAMES.index(name), 4, size=64, difficulty=0.4)


def images(name):
    return _shots(name)[:3]


def probe(name):
    return _shots(name)[3]


def people(names):
    return {name: images(name) for name in names}


def calibrated(path=None, preset="classic", **options):
    """The first two names enrolled and the next six as impostors. The last two are strangers."""
    gallery = Gallery(path, preset=preset, **options)
    gallery.enroll_all(people(NAMES[:2]))
    gallery.calibrate(people(NAMES[2:8]))
    return gallery


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def records(path):
    return {(kind, name): body for kind, name, body in sql(path, "SELECT * FROM records")}


def forked(work):
    """The id of a process that runs `work`, and ends with 0 unless that raises."""
    if process := os.fork():
        return process
    try:
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def status_of(process):
    return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
