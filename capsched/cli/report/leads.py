"""Each command's answer for the top of its report, in the words that it prints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from capsched.cli.answers import around, sizing_sentences, tuning_sentences
from capsched.cli.differences import outcome
from capsched.cli.effects import effect_rows, effect_sentences
from capsched.cli.goals import checked_table, figure, reading_text
from capsched.cli.report.answer import Lead, Table
from capsched.config.differences import Difference
from capsched.simulation.comparison import Comparison
from capsched.simulation.experiments.noise import Effect
from capsched.simulation.goals import Reading
from capsched.simulation.tuning.answers import Answer, Checked, Sizing, Tuning

MAX_ROWS: Final = 20

_MOODS: Final = {"gains": "better", "loses": "worse", "unearned": ""}


def of_simulation(readings: Sequence[Reading]) -> Lead:
    rows = [[x.goal.text, reading_text(x), "met" if x.met else "NOT MET"] for x in readings]
    table = Table("Goals", ["Goal", "Result", ""], rows, _moods(readings))
    return Lead("Simulation of", _verdict(readings), [table])


def of_comparison(comparison: Comparison, goals: Sequence[Checked]) -> Lead:
    sentences = [*_verdict([each.after for each in goals]), *outcome(comparison)]
    tables = [_goals("Goals", goals), _effects(comparison.effects)]
    return Lead(
        "Comparison of", sentences, [*tables, _settings("What differs", comparison.settings)]
    )


def of_tuning(tuning: Tuning) -> Lead:
    sentences = tuning_sentences(tuning)
    sentences += effect_sentences(tuning.effects) if tuning.changes and tuning.effects else []
    tables = [
        _settings("The change" if tuning.met else "The nearest result", tuning.changes),
        _goals("Goals", tuning.goals),
    ]
    if tuning.unseen and tuning.unseen.is_of_answer:
        tables.append(_goals("On the part that the search did not see", tuning.unseen.goals))
    return Lead("Tuning for", sentences, [*tables, _binds(tuning), _effects(tuning.effects)])


def of_sizing(sizing: Sizing) -> Lead:
    points = around(sizing)
    values = [point.goals[0].value or 0 for point in points]
    goals = [each.after.goal.text for each in sizing.goals]
    curve = Table(
        "Wait against nodes",
        ["Nodes", "Mean wait", "95th pct. wait", *goals, ""],
        [
            [
                " + ".join(f"{count:,} × {kind}" for kind, count in point.nodes.items()),
                *(figure("wait", point.mean_wait), figure("wait", point.p95_wait)),
                *map(reading_text, point.goals),
                "met" if point.met else "not met",
            ]
            for point in points
        ],
        ["better" if point.met else "worse" for point in points],
        [value / (max(values) or 1) for value in values],
    )
    tables = [_goals("Goals", sizing.goals), _binds(sizing), curve]
    return Lead("Sizing for", sizing_sentences(sizing), tables)


def _verdict(readings: Sequence[Reading]) -> list[str]:
    if missed := [each.goal.text for each in readings if not each.met]:
        return [f"Not met: {', '.join(missed)}."]
    return ["Every goal is met."] if readings else []


def _moods(readings: Sequence[Reading]) -> list[str]:
    return ["better" if each.met else "worse" for each in readings]


def _goals(title: str, goals: Sequence[Checked]) -> Table:
    return Table(title, *checked_table(goals), _moods([each.after for each in goals]))


def _binds(answer: Answer) -> Table:
    rows = [[each.goal, each.message] for each in answer.binds]
    return Table("What binds", ["Goal", "Cause"], rows, has_words=True)


def _effects(effects: Sequence[Effect] | None) -> Table:
    """Losses come first."""
    rows = sorted(effect_rows(effects or ()), key=lambda row: row[-1] != "loses")
    moods = [_MOODS[row[-1]] for row in rows]
    rows = [[*row[:-1], row[-1].replace("unearned", "not a gain")] for row in rows]
    headers = ["Who", "Measure", "Old → new", "Change ± noise", ""]
    return Table("Beyond the noise", headers, rows[:MAX_ROWS], moods, left_out=len(rows[MAX_ROWS:]))


def _settings(title: str, settings: Sequence[Difference]) -> Table:
    rows = [[key, f"{old or 'none':.200}", f"{new or 'none':.200}"] for key, old, new in settings]
    left_out = len(rows[MAX_ROWS:])
    return Table(
        title, ["Setting", "Old", "New"], rows[:MAX_ROWS], left_out=left_out, has_words=True
    )
