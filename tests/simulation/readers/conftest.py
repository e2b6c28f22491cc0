import pytest

from capsched.simulation import load_workload
from capsched.simulation.readers.columns import parse_columns
from tests.simulation.readers.support import CLUSTER


@pytest.fixture
def read(write):
    def read(name, text, *columns, **options):
        return load_workload(write(name, text), CLUSTER, columns=parse_columns(columns), **options)

    return read
