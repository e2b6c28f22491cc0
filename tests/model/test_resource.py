"""Amounts as callers write and read them."""

import pickle

import pytest

from capsched import InvalidCall, Resource
from tests.builders import GPU


def test_it_reads_as_a_mapping_in_which_what_is_left_out_is_zero():
    resource = Resource({GPU: 2}, memory="2Gi", cpu="500m")
    assert dict(resource) == {"memory": 2048, "vcores": 0.5, GPU: 2}
    assert (resource["cpu"], resource["fpga"]) == (0.5, 0)
    assert [name in resource for name in ("cpu", GPU, "fpga", None)] == [True, True, False, False]


def test_equal_amounts_are_one_value_however_they_are_written():
    written = [Resource(memory="1Gi", cpu=1), Resource({GPU: 0}, vcores="1000m", memory=1024)]
    assert len({*written, pickle.loads(pickle.dumps(written[0]))}) == 1


def test_fractions_of_a_core_add_up_exactly():
    assert Resource(cpu=0.1) + Resource(cpu=0.2) == 3 * Resource(cpu="100m") == Resource(cpu=0.3)


def test_it_fits_only_if_every_resource_does():
    node = Resource(memory="4Gi", vcores=4)
    assert node.fits_in(node)
    assert not Resource(memory=1, vcores=5).fits_in(node)
    assert not Resource({GPU: 1}).fits_in(node)


@pytest.mark.parametrize(
    ("resource", "text"),
    [
        (Resource(), "nothing"),
        (Resource(memory=1536, vcores=1), "1.5 GiB, 1 vcore"),
        (Resource({GPU: 8}, memory=71679, vcores=2), "71679 MB, 2 vcores, 8 nvidia.com/gpu"),
    ],
)
def test_it_prints_for_people_and_its_repr_reads_back(resource, text):
    assert str(resource) == text
    assert eval(repr(resource)) == resource


@pytest.mark.parametrize(
    ("amounts", "words"),
    [({"cpu": 1, "vcores": 1}, "given twice"), ({"": 1}, "not the name"), (2048, "write Resource")],
)
def test_a_mistake_is_named(amounts, words):
    with pytest.raises(InvalidCall, match=words):
        Resource(amounts)
