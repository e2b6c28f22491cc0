"""A generated case in words: its queue file, its workload file, and what happened."""

import itertools
from collections.abc import Iterator

import yaml

from tests.waiting.cases import Case
from tests.waiting.jobs import Job
from tests.waiting.replay import Replay
from tests.waiting.sites import written

MOST_INSTANTS = 60


def tell(case: Case, replay: Replay) -> Iterator[str]:
    site = case.site
    lines = [f"# A {case.kind} case; estimates: {case.estimates}", _as_yaml(site.file)]
    lines += [f"# --set {key}={value}" for key, value in site.settings.items()]
    lines += ["---", "nodes:"]
    for node in site.nodes:
        place = case.layout.places.get(node.name, {})
        lines.append(_item({"name": node.name, "resources": written(node.size), **place}))
    for node, labels in case.layout.changes.items():
        lines.append(f"  # at {case.layout.changes_at}, {node} gets the labels {labels}")
    lines += ["applications:", *map(_application, case.jobs)]
    if case.target:
        stream = list(case.stream(1))
        lines.append(f"  # {case.target.name} is followed by {len(stream)} like these:")
        lines += map(_application, stream[:3])
    yield from lines
    yield from (f"# {line}" for line in _course(case, replay))


def _course(case: Case, replay: Replay):
    told = 0
    for now in itertools.islice(replay.instants(), MOST_INSTANTS):
        yield f"at {now:g}"
        for _, what, job, node in replay.log[told:]:
            yield f"    {job.name}: {what} on {node.name}"
        told = len(replay.log)
        yield "    free: " + ", ".join(f"{node.name} {free}" for node, free in replay.free.items())
        for each in replay.scheduler.reservations():
            kept = "; ".join(f"{node} {size}" for node, size in each.nodes.items())
            yield f"    kept for {each.application.name}, due at {each.expected_start}: {kept}"
        for progress in replay.waiting()[: len(case.jobs) + 2]:
            reason = progress.app.reason
            due = f"due at {progress.app.expected_start}"
            yield f"    {progress.job.name} waits, {due}: {reason and reason.code}, {reason}"
        target = case.target and replay.progress.get(case.target.name)
        if target and target.first_task is not None:
            return


def _application(job: Job) -> str:
    task = {"count": job.count, "resources": written(job.size), "duration": job.duration}
    fields = {"name": job.name, "user": job.user, "queue": job.leaf.name, "submit": job.submit}
    fields |= {"priority": job.priority, "min-member": job.min_member}
    fields |= {"together": job.together, "prefer-together": job.prefer_together}
    task = _stated(task, estimate=job.estimate, selector=job.selector)
    fields |= {"am": job.am and written(job.am), "tasks": [task]}
    return _item(_stated(fields)) + ("  # can never start" if job.hopeless else "")


def _stated(fields: dict, **more) -> dict:
    return {key: value for key, value in (fields | more).items() if value}


def _item(value: dict) -> str:
    return "  - " + yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=999)[:-1]


def _as_yaml(file: dict) -> str:
    return yaml.safe_dump(file, default_flow_style=None, sort_keys=False, width=100)[:-1]
