"""Cuts a failing case down, for as long as it fails in the same way."""

from __future__ import annotations

import re
from contextlib import suppress

from attrs import evolve

from capsched import InputError
from tests.generated.children import failure_of
from tests.generated.steps import Call, Configuration

CPU_SECONDS = 0.5  # for one try; a case that does not end is tried dozens of times


def kind_of(failure):
    return failure and re.sub(r"\d+", "N", failure.partition("\n")[0])


def shrunk(steps, failure):
    def fails(candidate):
        return kind_of(failure_of(candidate, CPU_SECONDS)) == kind_of(failure)

    while True:
        smaller = _with_simpler_steps(_with_fewer_steps(steps, fails), fails)
        if smaller is steps:
            return steps
        steps = smaller


def _with_fewer_steps(steps, fails):
    """From the end, so that what uses a handle goes before what makes it. The first one stays."""
    for size in (8, 3, 1):
        for start in reversed(range(1, len(steps), size)):
            if fails(candidate := steps[:start] + steps[start + size :]):
                steps = candidate
    return steps


def _with_simpler_steps(steps, fails):
    for at in range(len(steps)):
        needed = 0  # simplifications of this step that were tried in vain, and come first again
        simpler = _simpler(steps[at])
        while needed < len(simpler):
            if fails(candidate := [*steps[:at], simpler[needed], *steps[at + 1 :]]):
                steps, simpler = candidate, _simpler(candidate[at])
            else:
                needed += 1
    return steps


def _simpler(step):
    """The step with one setting or option left out, or with a lower count."""
    if isinstance(step, Configuration):
        return list(_loadable(_with_one_key_less(step.settings)))
    if not isinstance(step, Call):
        return []
    if step.method == "reinitialize":
        return [evolve(step, args=(each,)) for each in _simpler(step.args[0])]
    optional = [key for key in step.options if key not in ("name", "user")]
    simpler = [evolve(step, options=_without(step.options, key)) for key in optional]
    if step.method == "request":
        size, count = step.args
        simpler += [evolve(step, args=(size, n)) for n in (count // 2, count - 1) if n > 0]
    return simpler


def _without(mapping, key):
    return {other: value for other, value in mapping.items() if other != key}


def _with_one_key_less(settings):
    for key, value in settings.items():
        yield _without(settings, key)
        if isinstance(value, dict) and "memory" not in value:  # amounts stay whole
            yield from (settings | {key: less} for less in _with_one_key_less(value))


def _loadable(candidates):
    for settings in candidates:
        with suppress(InputError):
            yield Configuration(settings)
