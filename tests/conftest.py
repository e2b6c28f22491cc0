"""Fixtures and settings for every test."""

from __future__ import annotations

import os
from pathlib import Path
from textwrap import dedent

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

TESTS = Path(__file__).parent

# The same cases on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=100,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), derandomize=False, max_examples=10_000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
# Hypothesis also draws the constants of whichever of our modules have been imported, so the cases
# would depend on the tests that ran before. It has no setting for that; setup.cfg pins its version.
providers.is_local_module_file = lambda _path: False


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Mark the tests that need more than Python by where they are."""
    for item in items:
        if item.path.match("tests/oracle/test_live*.py"):
            item.add_marker(pytest.mark.oracle)
        if item.path.is_relative_to(TESTS / "kubernetes"):
            item.add_marker(pytest.mark.kubernetes)


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """Real configurations and traces, kept beside the repository because they are not ours."""
    folder = TESTS.parent.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is not beside the repository")
    return folder


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Save text under a name in the current folder, so that messages show just that name."""
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    return write
