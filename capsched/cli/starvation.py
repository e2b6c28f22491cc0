"""The part of `check` that says what each queue and user can count on."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from attrs import asdict

from capsched.cli.figures import amount, percent
from capsched.cli.page import Cell, Page
from capsched.config.values import listed
from capsched.diagnosis.starvation import Amounts, Starvation
from capsched.model.quantity import MEMORY, VCORES
from capsched.simulation.results import Document


class Assured:
    """Amounts are shares of the partition, unless the nodes are known."""

    def __init__(self, found: Starvation, has_nodes: bool) -> None:
        self._found, self._has_nodes = found, has_nodes

    def of_queue(self, path: str) -> Document | None:
        each = self._found.assurances.get(path)
        if each is None:
            return None
        return {
            "as_tasks_end": self._value(each.as_tasks_end),
            "if_none_ends": self._value(each.if_none_ends),
            "each_user": each.each_user and self._value(each.each_user),
            "users": each.users,
            "weighted_users": {name: self._value(x) for name, x in each.weighted_users.items()},
        }

    def threats(self) -> list[Document]:
        return [asdict(threat) for threat in self._found.threats()]

    def print(self, page: Page, partition: str) -> None:
        if not self._found.assurances:
            return
        place = f" in partition {partition}" if partition else ""
        page.heading(f"What each can count on{place} when everyone else is busy")
        headers: list[Cell] = ["Queue", ["If no", "task ends"], ["As tasks", "end"]]
        page.table([*headers, ["Each", "user"], ["For up to", "users"]], self._rows())
        if threats := self._found.threats():
            page.heading("What can take it")
        for queues, alike in groupby(threats, lambda threat: threat.queues):
            page.line(f"From {listed(queues)}:", indent=2)
            for threat in alike:
                page.line(f"- {threat.message}", indent=4)

    def _rows(self) -> Iterator[list[Cell]]:
        for path, each in self._found.assurances.items():
            row = [path, self._cell(each.if_none_ends), self._cell(each.as_tasks_end)]
            if each.each_user is not None:
                row += [self._cell(each.each_user), f"{each.users:,}" if each.users else ""]
            yield row
            for user, amounts in each.weighted_users.items():
                yield [f"  {user}", "", "", self._cell(amounts)]

    def _value(self, amounts: Amounts) -> float | dict[str, float]:
        if not self._has_nodes:
            return round(min(x / self._found.total[name] for name, x in amounts.items()), 6)
        core = 1000 / self._found.millicores_per_unit
        return {
            name: round(x / core if name == VCORES else x, 0 if name == MEMORY else 3)
            for name, x in amounts.items()
        }

    def _cell(self, amounts: Amounts) -> Cell:
        value = self._value(amounts)
        if isinstance(value, dict):
            return [amount(name, each) for name, each in value.items()]
        return percent(value)
