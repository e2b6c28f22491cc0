"""Programs written for commit 2c72cc9 still work: its surface may grow, and nothing else."""

import json

import pytest

from tests.surface.describe import HERE, signature, surface

RELEASED = json.loads((HERE / "released.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def current():
    return surface()


def missing(released, current):
    """A key that was only ever null is recorded without a kind, and may have any."""
    found = {
        path: {*names, *(n.partition(":")[0] for n in names)} for path, names in current.items()
    }
    return [
        f"{path}: {name}"
        for path, names in released.items()
        for name in names
        if name not in found.get(path, ())
    ]


def _positional(parts):
    end = next((at for at, part in enumerate(parts) if part.startswith("*")), len(parts))
    return [part.partition("=")[0] for part in parts[:end] if part != "/"]


def _required(parts):
    return {part for part in parts if "=" not in part and part[0] not in "*/"}


def _only_positional(parts):
    return parts.index("/") if "/" in parts else 0


def takes_the_same_calls(old, new):
    """Whether every call that suited `old` suits `new`, and means the same."""
    names = {part.partition("=")[0] for part in new}
    return (
        _positional(new)[: len(_positional(old))] == _positional(old)
        and ("*args" not in old or _positional(new) == _positional(old))
        and all(part in new or part in names or part in ("*", "/") for part in old)
        and _required(new) <= _required(old)
        and _only_positional(new) <= _only_positional(old)
    )


def test_every_name_attribute_command_and_choice_is_still_there(current):
    assert missing(RELEASED["names"], current["names"]) == []


def test_every_function_and_command_takes_the_same_calls(current):
    now = current["signatures"]
    changed = {
        path: (old, now.get(path))
        for path, old in RELEASED["signatures"].items()
        if path not in now or not takes_the_same_calls(old, now[path])
    }
    assert changed == {}


def test_every_json_key_is_still_there_and_of_the_same_kind(current):
    assert missing(RELEASED["json"], current["json"]) == []


@pytest.mark.parametrize(
    ("new", "passes"),
    [
        pytest.param(lambda a, b=1, *, c=2: 0, True, id="the same"),
        pytest.param(lambda a, b=1, d=3, *, e=4, c=2: 0, True, id="more options"),
        pytest.param(lambda a=0, b=1, c=2: 0, True, id="more lenient"),
        pytest.param(lambda a, b=1: 0, False, id="one removed"),
        pytest.param(lambda z, b=1, *, c=2: 0, False, id="one renamed"),
        pytest.param(lambda a, d=3, b=1, *, c=2: 0, False, id="one moved"),
        pytest.param(lambda a, b=5, *, c=2: 0, False, id="another default"),
        pytest.param(lambda a, b, *, c=2: 0, False, id="a default removed"),
        pytest.param(lambda a, b=1, *, c=2, d: 0, False, id="one more required"),
        pytest.param(lambda a, *, b=1, c=2: 0, False, id="now only by name"),
        pytest.param(lambda a, /, b=1, *, c=2: 0, False, id="now only by position"),
    ],
)
def test_only_additions_to_a_signature_pass(new, passes):
    old = signature(lambda a, b=1, *, c=2: 0)
    assert takes_the_same_calls(old, signature(new)) == passes


def test_only_additions_to_an_object_pass():
    released = {"app": ["wait: number", "reason", "user: text", "queue: text"]}
    current = {"app": ["wait: text", "reason: object", "user: text", "nodes: object"]}
    assert missing(released, current) == ["app: wait: number", "app: queue: text"]
