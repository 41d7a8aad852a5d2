"""The research sets as they are downloaded, litter included."""

import json

import pytest


@pytest.mark.parametrize(
    ("name", "options", "people", "listed"),
    [
        ("orl", [], 40, "README: not in a person's folder"),
        ("yaleb", [], 20, "ambient frame"),
        ("amp", ["--pattern", "{subject}??.bmp"], 13, "the same image as"),
    ],
)
def test_untidied_folders_enrol(cli, real_data, tmp_path, name, options, people, listed):
    outcome = cli("enroll", tmp_path / "g", real_data / name, "--preset", "classic", *options)
    assert outcome.status == 0 and listed in outcome.err and "Thumbs.db" not in outcome.err
    facts = json.loads(cli("info", tmp_path / "g", "--json").out)
    assert len(facts["people"]) == people and facts["threshold"] > 0
