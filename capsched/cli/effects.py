"""Changes that exceed the noise, and changed settings, in words."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Final

from capsched.cli.figures import counted
from capsched.cli.goals import figure
from capsched.cli.page import Page
from capsched.config.differences import Difference
from capsched.config.values import listed
from capsched.simulation.experiments.noise import DROPPED, PENDING, Effect, Verdict
from capsched.simulation.standings import EVERYONE, Party

MAX_EFFECTS: Final = 12

_CHANGES: Final[tuple[Verdict, ...]] = ("gains", "loses", "unearned")
_MEASURES: Final = {PENDING: "tasks left waiting"}


def _label(party: Party) -> str:
    if party.queue and party.user:
        return f"{party.user} in {party.queue}"
    return party.queue or (f"user={party.user}" if party.user else "all")


def _beyond_noise(effects: Sequence[Effect], verdicts: Collection[Verdict]) -> list[Effect]:
    """The clearest first. A user's figures that are just those of their queue are left out."""
    found = [each for each in effects if each.verdict in verdicts]
    distinct: dict[tuple[str, float, float, float], Effect] = {}
    for each in sorted(found, key=lambda each: (not each.party.queue, not each.party.user)):
        if not (each.party.queue and each.party.user):
            distinct.setdefault((each.measure, each.old, each.new, each.band), each)
    shown = list(distinct.values())
    for each in found:  # a user who differs only within one queue
        alike = (o for o in shown if o.party.user == each.party.user and o.verdict == each.verdict)
        is_new = (each.measure, each.old, each.new, each.band) not in distinct
        if each.party.queue and each.party.user and is_new and not any(alike):
            shown.append(each)
    return sorted(shown, key=lambda each: each.importance, reverse=True)


def effect_sentences(effects: Sequence[Effect]) -> list[str]:
    """Who gains and who loses: the queues, or else the users."""

    def named(verdict: Verdict) -> list[str]:
        parties = dict.fromkeys(each.party for each in _beyond_noise(effects, [verdict]))
        queues = [party for party in parties if party.queue and not party.user]
        return list(map(_label, queues or [p for p in parties if p != EVERYONE] or parties))

    sentences = []
    for each in effects:
        if each.party == EVERYONE and each.measure == DROPPED and each.verdict == "loses":
            more = counted(max(1, round(each.change)), "more application")
            sentences.append(f"The change drops {more}: rejected, killed or stuck for good.")
    gains, losses = named("gains"), named("loses")
    if gains or losses:
        mixed = [each for each in gains if each in losses]
        parts = [f"both gains and losses for {listed(mixed)}"] if mixed else []
        for how, names in (("better", gains), ("worse", losses)):
            others = [each for each in names if each not in mixed]
            if others or not mixed:
                parts.append(f"{how} for {listed(others) or 'nobody'}")
        sentences.append(f"Beyond the noise: {'; '.join(parts)}.")
    if named("unearned"):
        sentences.append("What gets better only because work is dropped is not counted as a gain.")
    return sentences or ["No change exceeds the noise."]


def effect_rows(
    effects: Sequence[Effect], verdicts: Collection[Verdict] = _CHANGES
) -> list[list[str]]:
    """Who, the measure, old and new, the change with its band, and the verdict."""
    return [
        [
            _label(each.party),
            _MEASURES.get(each.measure, each.measure),
            f"{figure(each.measure, each.old)} → {figure(each.measure, each.new)}",
            ("+" if each.change > 0 else "-")
            + " ± ".join(figure(each.measure, size) for size in (abs(each.change), each.band)),
            each.verdict,
        ]
        for each in _beyond_noise(effects, verdicts)
    ]


def print_effects(
    page: Page, effects: Sequence[Effect], verdicts: Collection[Verdict] = _CHANGES
) -> None:
    """Losses come first, and neither they nor the gains crowd out the others."""
    rows = effect_rows(effects, verdicts)
    losses = [row[:-1] for row in rows if row[-1] in ("loses", "same")]
    gains = [row[:-1] for row in rows if row[-1] == "gains"]
    gains += [[*row[:-2], "not a gain"] for row in rows if row[-1] == "unearned"]
    shown = losses[: max(MAX_EFFECTS // 2, MAX_EFFECTS - len(gains))]
    shown += gains[: MAX_EFFECTS - len(shown)]
    if len(rows) > len(shown):
        shown.append([f"({len(rows) - len(shown):,} more)"])
    if shown:
        page.table(["Who", "Measure", "Old → new", "Change ± noise"], shown)


def print_settings(page: Page, settings: Sequence[Difference], most: int | None = None) -> None:
    for key, old, new in settings[:most]:
        page.line(f"{key}: {old or 'none':.200} → {new or 'none':.200}", indent=2)
    if most is not None and len(settings) > most:
        page.line(f"({len(settings) - most:,} more)", indent=2)
