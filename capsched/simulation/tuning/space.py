"""The files that a search may try: the operator's own, with some moves made."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from capsched import InputError, Problem, SchedulerConfig
from capsched.config.builder import build_config
from capsched.config.differences import Difference, as_text
from capsched.config.loading import ConfigSource, read_properties
from capsched.config.overrides import apply_overrides
from capsched.config.report import Report
from capsched.config.schema import Percent
from capsched.config.settings import QUEUE, SCHEDULER
from capsched.diagnosis.refresh import try_refresh
from capsched.diagnosis.snapshot import NodeState
from capsched.model.errors import Source
from capsched.simulation.readers.fields import suggestion
from capsched.simulation.tuning.moves import Change, Move, Value, number_of, plus
from capsched.simulation.tuning.steering import Steering
from capsched.simulation.tuning.tunables import Tunables
from capsched.simulation.tuning.varying import Vary
from capsched.simulation.workload import Node

_SOURCE: Final = Source("--vary")

Settings = tuple[tuple[str, str], ...]  # keys with their new values, in order


class Space:
    """Raises `InputError` for a file that does not load, or a `Vary` that names nothing."""

    def __init__(
        self,
        source: ConfigSource,
        overrides: Mapping[str, str],
        nodes: Sequence[Node],
        vary: Sequence[Vary] = (),
    ) -> None:
        self._properties, report = read_properties(source)
        apply_overrides(overrides, self._properties, report)
        self.config = build_config(self._properties.copy(), report)
        self._warnings = Counter(each.code for each in self._load(()).warnings)
        self._nodes = tuple(NodeState(n.name, n.resource, n.rack, n.partition) for n in nodes)
        self._objections_to_file = self._objections(self.config)
        self._partitions = sorted({"", *(node.partition for node in nodes)})
        self._vary = vary
        self._tunables = Tunables(self.config, nodes)
        self._configs: dict[Settings, SchedulerConfig | None] = {(): self.config}
        self.steering = Steering(self._tunables)
        self.varied = self._varied() if vary else None  # all the moves, if they are narrowed

    def every_move(self) -> list[Move]:
        return self.steering.every_move(self._partitions)

    def settings(self, change: Change) -> Settings:
        now, values = self._tunables.now, self._values(change)
        texts = ((key, as_text(value)) for key, value in sorted(values.items()))
        return tuple(pair for pair in texts if pair[1] != _text(now.get(pair[0])))

    def described(self, change: Change) -> tuple[Difference, ...]:
        now = self._tunables.now
        return tuple(
            Difference(key, _text(now.get(key)), new) for key, new in self.settings(change)
        )

    def way(self, move: Move) -> tuple[str, str | None, object]:
        """The same for moves that differ only in their steps."""
        start, end = number_of(self._tunables.now.get(move.key)), number_of(move.values[-1])
        if move.donor is not None:
            return move.key, move.donor, None
        return (
            move.key,
            None,
            as_text(move.values[-1]) if start is None or end is None else end > start,
        )

    def load(self, change: Change) -> SchedulerConfig | None:
        """None unless it is valid, draws no new warning and, on YARN, a refresh would take it."""
        settings = self.settings(change)
        if settings not in self._configs:
            self._configs[settings] = self._checked(settings) if self._is_in_range(change) else None
        return self._configs[settings]

    def _values(self, change: Change) -> dict[str, Value]:
        now = self._tunables.now
        values = {move.key: move.values[index] for move, index in change if move.donor is None}
        for move, index in change:
            if move.donor is not None:
                for key, sign in ((move.key, 1), (move.donor, -1)):
                    values[key] = plus(values.get(key, now[key]), move.values[index], sign)
        return values

    def _is_in_range(self, change: Change) -> bool:
        values = self._values(change)
        if any(isinstance(value, Percent) and value.value <= 0 for value in values.values()):
            return False
        transferred = (key for move, _ in change if move.donor for key in (move.key, move.donor))
        return all(
            vary.allows(values[key])
            for key in transferred
            for vary in self._vary
            if vary.matches(key)
        )

    def _load(self, settings: Settings) -> SchedulerConfig:
        properties, report = self._properties.copy(), Report()
        apply_overrides(dict(settings), properties, report)
        return build_config(properties, report)

    def _checked(self, settings: Settings) -> SchedulerConfig | None:
        try:
            config = self._load(settings)
        except InputError:
            return None
        if config == self.config or Counter(w.code for w in config.warnings) - self._warnings:
            return None
        if self._tunables.is_hadoop:
            objections = self._objections(config) - self._objections_to_file
            if objections or _is_extended(self.config, config):
                return None
        return config

    def _objections(self, config: SchedulerConfig) -> Counter[str]:
        """What a refresh would refuse, or leave for a restart."""
        refresh = try_refresh(self.config, config, self._nodes)
        return Counter(p.code for p in (*refresh.refusals, *refresh.unless_empty, *refresh.ignored))

    def _varied(self) -> list[Move]:
        usual = self.every_move()
        found: list[Move] = []
        problems = []
        for vary in self._vary:
            moves = list(self._moves_for(vary, usual))
            if not any(self.load(((m, i),)) for m in moves for i in range(len(m.values))):
                problems.append(Problem("cannot-vary", self._fault(vary, moves), _SOURCE))
            found += moves
        if problems:
            raise InputError(problems)
        return list(dict.fromkeys(found))

    def _moves_for(self, vary: Vary, usual: Sequence[Move]) -> Iterator[Move]:
        now = self._tunables.now
        keys = [key for key in now if vary.matches(key)]
        transfers = [m for m in usual if m.donor and (m.key in keys or m.donor in keys)]
        # Percentages add up to 100, so a sibling must give: one that is named too, if any is.
        named = [m for m in transfers if self._is_named(m.key) and self._is_named(m.donor or "")]
        within = (self._within(vary, move) for move in named or transfers)
        yield from (move for move in within if move.values)
        for key in keys or [vary.pattern]:
            own = [move for move in usual if move.key == key and move.donor is None]
            if not (vary.bounds or vary.choices):
                yield from own
            elif not any(key in (move.key, move.donor) for move in transfers):
                yield from vary.moves(key, now.get(key), [v for move in own for v in move.values])

    def _is_named(self, key: str) -> bool:
        return any(vary.matches(key) for vary in self._vary)

    def _within(self, vary: Vary, transfer: Move) -> Move:
        """The same transfer, by the amounts that take the named capacity through its range."""
        key, sign = (transfer.key, 1) if vary.matches(transfer.key) else (transfer.donor or "", -1)
        now = self._tunables.now[key]
        start = number_of(now)
        if start is None or not (vary.bounds or vary.choices):
            return transfer
        targets = (as_text(value) for move in vary.moves(key, now) for value in move.values)
        ends = [float(each) for each in targets if each.replace(".", "", 1).isdecimal()]
        parts = sorted(part for end in ends if (part := round(sign * (end - start), 6)) > 0)
        return Move(transfer.key, tuple(map(Percent, parts)), len(parts) - 1, transfer.donor)

    def _fault(self, vary: Vary, moves: Sequence[Move]) -> str:
        try:
            for move in filter(lambda move: move.values, moves[:1]):
                self._load(self.settings(((move, 0),)))
        except InputError as error:
            return f"{vary.text}: {error.problems[0].message}"
        if moves or any(map(vary.matches, self._tunables.now)):
            return f"{vary.text}: no other value of it is valid and has an effect in this file"
        hint = suggestion(vary.pattern, self._tunables.now) or "; for any other, give KEY=ONE,OTHER"
        return f"{vary.text}: this is not among the settings that tune varies in this file{hint}"


def _text(value: Value | None) -> str | None:
    return None if value is None else as_text(value)


def _is_extended(old: SchedulerConfig, new: SchedulerConfig) -> bool:
    """Whether a setting was added that only capsched has."""
    added = (key for _, key in new.sources.keys() - old.sources.keys())
    found = (QUEUE.by_key(key) or SCHEDULER.by_key(key) for key in added)
    return any(each and each[0].extension for each in found)
