"""Quantities as YARN and Kubernetes users write them."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capsched import InvalidCall
from capsched.model.quantity import format_memory, parse_amount


@pytest.mark.parametrize(
    ("name", "written", "units"),
    [
        ("memory", 2048, 2048),
        ("memory", "1.5Gi", 1536),
        ("memory", "2 GB", 2048),
        ("memory", "24g", 24576),
        ("memory", "24gb", 24576),
        ("memory", "512mb", 512),
        ("memory", "2gi", 2048),
        ("memory", "1t", 2**20),
        ("memory", "1Ti", 2**20),
        ("memory", "1G", 954),  # 10**9 / 2**20 = 953.67
        ("memory", "1Ki", 1),
        ("memory", "1e3", 1000),
        ("vcores", 2, 2000),
        ("vcores", 0.1, 100),
        ("vcores", "250m", 250),
        ("vcores", "1u", 1),
        ("licences", "2k", 2000),
    ],
)
def test_a_quantity_is_read_exactly_and_rounded_up(name, written, units):
    assert parse_amount(name, written) == units


@pytest.mark.parametrize(
    ("name", "written", "words"),
    [
        ("memory", "512m", "write 512Mi"),
        ("memory", "4 gigs", "not an amount"),
        ("vcores", "2g", "not an amount"),
        ("memory", True, "not an amount"),
        ("memory", None, "not an amount"),
        ("vcores", math.inf, "not an amount"),
        ("vcores", -1, "negative"),
        ("memory", "1e99", "too large"),
        ("nvidia.com/gpu", 0.5, "not a whole number"),
    ],
)
def test_a_bad_quantity_is_refused(name, written, words):
    with pytest.raises(InvalidCall, match=words):
        parse_amount(name, written)


@given(st.integers(0, 2**30), st.sampled_from([1, 256]))
def test_printed_memory_reads_back(count, step):
    assert parse_amount("memory", format_memory(count * step)) == count * step
