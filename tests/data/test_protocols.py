from pathlib import Path

import numpy as np
import pytest
import yaml

from sidelobe.data.datasets import Dataset, Sample, read_mapping
from sidelobe.data.images import image_digest, load_image
from sidelobe.data.lists import read_list
from sidelobe.data.protocols import (
    First,
    LeaveOneOut,
    Listed,
    Names,
    Positions,
    Protocol,
    Random,
    split_people,
)
from sidelobe.data.sources import DataSource
from sidelobe.data.yamlfile import convert
from sidelobe.errors import InputError


def people(**counts):
    return read_mapping({subject: [np.eye(16)] * count for subject, count in counts.items()})


def names(split):
    return [s.name for samples in split.enrol.values() for s in samples], [s.name for s in split.probes]


@pytest.mark.parametrize(
    ("protocol", "enrol", "probes"),
    [
        (First(2), "12", "345"),
        (First(1, enrol_from="[23]", probe_from=("2", "5")), "2", "5"),
        (Positions((2, 4)), "24", "135"),
        (Positions((1,), (1, 4, 9)), "1", "4"),
        (Names("A/[15]"), "15", "234"),
    ],
)
def test_fixed_protocols(protocol, enrol, probes):
    (split,) = protocol.splits(people(a=5))
    assert names(split) == ([f"a/{n}" for n in enrol], [f"a/{n}" for n in probes])


def test_random_splits_are_seeded_disjoint_and_vary():
    def draw(seed, **counts):
        return [names(split) for split in Random(3, 4, seed).splits(people(**counts))]

    assert draw(1, b=9) == draw(1, b=9) != draw(2, b=9)
    assert len({tuple(enrol) for enrol, _ in draw(1, b=9)}) > 1
    assert all(len(enrol) == 3 and len({*enrol, *probes}) == 9 for enrol, probes in draw(1, b=9))
    assert [enrol[3:] for enrol, _ in draw(1, a=5, b=9)] == [enrol for enrol, _ in draw(1, b=9)]


def test_leave_one_out_probes_each_image_once():
    folds = [names(split) for split in LeaveOneOut().splits(people(a=3, b=2))]
    assert sorted(name for _, probes in folds for name in probes) == ["a/1", "a/2", "a/3", "b/1", "b/2"]
    assert all(len(enrol + probes) == len({*enrol, *probes}) == 5 for enrol, probes in folds)


def test_identical_images_are_left_out_and_counted():
    digests = {"a/1": "x", "a/2": "x", "a/3": "y", "b/2": "y", "b/3": "x"}
    (split,) = Positions((2,)).splits(people(a=4, b=3, c=1), digests)
    assert names(split) == (["a/2", "b/2"], ["a/4", "b/1", "c/1"])
    assert split.repeated == [("a/1", "a/2"), ("a/3", "b/2"), ("b/3", "a/2")]
    assert split.not_enrolled == ["c"]


@pytest.mark.parametrize(
    ("protocol", "cause"), [(First(3), "to probe"), (Names("x"), "to enrol"), (Listed(), "role")]
)
def test_a_protocol_that_does_not_fit_says_so(protocol, cause):
    with pytest.raises(InputError, match=cause):
        list(protocol.splits(people(a=3)))


def test_calibration_and_test_people_are_disjoint():
    assert split_people(people(s1=1, s10=1, s2=1)) == (["s1", "s10"], ["s2"])
    assert split_people(Dataset([Sample("a", "", "1", "B"), Sample("b", "", "2", "A")])) == (["b"], ["a"])
    with pytest.raises(InputError, match="both halves"):
        split_people(Dataset([Sample("a", "", "1", "B"), Sample("a", "", "2", "A")]))


def test_a_source_excludes_people_and_notices_a_typo():
    source = {"name": "generated", "people": 3, "images": 2, "size": 32, "exclude": ["person-002"]}
    dataset = convert(source, DataSource, where="data").load()
    assert (list(dataset.by_subject()), len(dataset.left_out)) == (["person-001", "person-003"], 2)
    with pytest.raises(InputError, match="no subject 'x'"):
        convert(source | {"exclude": ["x"]}, DataSource, where="data").load()


DEFINITIONS = sorted((Path(__file__).parents[2] / "data" / "protocols").glob("*.yaml"))


@pytest.mark.parametrize("file", DEFINITIONS, ids=lambda file: file.stem)
def test_untidied_folders_reproduce_the_published_lists(real_data, file):
    name, parts = file.stem, yaml.safe_load(file.read_text(encoding="utf-8"))

    def outline(dataset, protocol, digests):
        (split,) = protocol.splits(dataset, digests)
        groups = [
            [
                (
                    [s.source.resolve() for s in split.enrol[who]],
                    [s.source.resolve() for s in split.probes if s.subject == who],
                )
                for who in half
            ]
            for half in split_people(dataset)
        ]
        return groups

    source, protocol = convert(
        [parts["source"], parts["protocol"]], tuple[DataSource, Protocol], where=name, base=real_data
    )
    dataset = source.load()
    digests = {sample.name: image_digest(load_image(sample.source)) for sample in dataset.samples}
    listed = read_list(real_data / "protocols" / f"{name}.csv")
    assert outline(dataset, protocol, digests) == outline(listed, Listed(), None)
