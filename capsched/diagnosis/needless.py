"""Evictions that help nobody: why Hadoop's monitor makes them, and a setting that ends them."""

from __future__ import annotations

from collections.abc import Iterator

from attrs import evolve

from capsched.config import settings
from capsched.config.schema import Preemption
from capsched.core.engine import Engine
from capsched.diagnosis.edits import Edit, of_field
from capsched.model.application import Allocation
from capsched.model.errors import Problem
from capsched.queues.leaf import leaf_of


def needless_evictions(engine: Engine, victim: Allocation, why: str) -> Problem:
    """To be asked while the victim still runs, so that each setting can be tried."""
    leaf, config = leaf_of(victim.app), engine.tree.config
    usage = leaf.usage(victim.node.partition)
    if any(not level.calculator.fits(level.used, level.maximum) for level in usage.path()):
        cause = "Hadoop's monitor also takes back what is over a maximum"
    elif config.calculator == "dominant":
        cause = (
            "Hadoop's monitor cuts each resource to the queue's capacity, but tops up by the "
            "dominant one alone, so an ideal share can fall short of what nobody else wants"
        )
    else:
        cause = "Hadoop's monitor can leave a part of what nobody wants out of the ideal shares"

    def spares_them(supposed: Preemption) -> bool:
        verdicts = engine.monitor.preview(supposed)
        return not any(v.helps_nobody and each.app.queue is leaf for each, v in verdicts)

    assert config.preemption is not None
    remedy = next(
        (edit for edit, supposed in _remedies(config.preemption) if spares_them(supposed)),
        of_field(leaf, settings.ANY_QUEUE["disable_preemption"], "disable_preemption", True, ""),
    ).spelt_for(config)
    message = (
        f"evictions from {leaf.path} help nobody: {why}, but no queue that waits is below its own. "
        f"{cause}. To end them, set {remedy.setting} to {remedy.value}"
    )
    return Problem("evictions-help-nobody", message, remedy.source)


def _remedies(now: Preemption) -> Iterator[tuple[Edit, Preemption]]:
    """The mildest first."""

    def edit(field: str, value: bool | float) -> Edit:
        return Edit(("",), settings.PREEMPTION[field], value, lambda config: config, bound="")

    if not now.conservative_drf:
        yield edit("conservative_drf", True), evolve(now, conservative_drf=True)
    for part in (0.2, 0.3, 0.5, 1.0):
        if part > now.max_ignored_over_capacity:
            yield (
                edit("max_ignored_over_capacity", part),
                evolve(now, max_ignored_over_capacity=part),
            )
