"""The ResourceManager's list of applications, as saved from `/ws/v1/cluster/apps`.

The list tells how much an application used in all, not when. Each becomes equal containers of one
core that hold its mean use for as long as it ran.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from capsched.model.errors import Source
from capsched.model.java import INT_MAX
from capsched.model.quantity import LARGEST_AMOUNT, MEMORY, VCORES
from capsched.model.resource import from_units
from capsched.simulation.readers.fields import Fields, as_name, as_text, whole_number
from capsched.simulation.readers.history import History, Job, Skip
from capsched.simulation.workload import DEFAULT_USER, Workload

_as_number: Final = whole_number(-1, LARGEST_AMOUNT)


def read_applications(replies: Iterable[tuple[object, Source]], history: History) -> Workload:
    for reply, source in replies:
        apps = Fields(reply, "a reply", source, history.findings).get("apps", lambda x: x, {})
        for app in Fields(apps, "apps", source, history.findings).entries("app", "an application"):
            try:
                history.add(_job(app), source)
            except Skip as skip:
                history.skip(str(skip), source)
    history.origin = 0
    return history.workload(from_yarn=True)


def _job(app: Fields) -> Job:
    app.require("id", "startedTime")
    submitted = app.get("startedTime", _as_number, 0)
    launched = app.get("launchTime", _as_number, submitted)  # older releases do not report it
    finished = app.get("finishedTime", _as_number, 0)
    if finished <= 0:
        raise Skip("not finished")
    if launched <= 0 or finished <= launched:
        raise Skip("never started")
    seconds = (finished - launched) / 1000
    megabytes = app.get("memorySeconds", _as_number, 0) / seconds
    if megabytes <= 0:
        raise Skip("used no resources")
    cores = max(1, round(app.get("vcoreSeconds", _as_number, 0) / seconds))
    return Job(
        name=app.get("id", as_name, ""),
        submit=submitted / 1000,
        duration=seconds,
        resource=from_units({MEMORY: round(megabytes), VCORES: cores * 1000}),
        user=app.get("user", as_name, DEFAULT_USER),
        queue=app.get("queue", as_text, "") or None,
        priority=app.get("priority", whole_number(-INT_MAX, INT_MAX), None),
        pieces=cores,
        on_yarn=True,
    )
