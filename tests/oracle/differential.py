"""Generated scenarios through Hadoop and capsched: `python -m tests.oracle.differential`."""

from __future__ import annotations

import argparse
import itertools
import json
import logging
import lzma
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tests.oracle.compare import Mismatch, first_mismatch, without_hadoops_faults
from tests.oracle.generate import generate
from tests.oracle.hadoop import Hadoop
from tests.oracle.player import play
from tests.oracle.shrink import shrink


@dataclass
class Tally:
    scenarios: int = 0
    calls: int = 0
    dropped_calls: int = 0
    untouched: int = 0  # scenarios from which no call was dropped
    mismatches: dict[int, Mismatch] = field(default_factory=dict)
    untouched_mismatches: int = 0
    faults: Counter = field(default_factory=Counter)  # these three count scenarios
    features: Counter = field(default_factory=Counter)
    reached: Counter = field(default_factory=Counter)

    def __str__(self) -> str:
        agreed = self.scenarios - len(self.mismatches)
        lines = [
            (
                f"{agreed} of {self.scenarios} scenarios agree in every decision and figure "
                f"({self.calls} calls, after dropping {self.dropped_calls} that break Hadoop)"
            ),
            (
                f"{self.untouched - self.untouched_mismatches} of the {self.untouched} "
                "that lost no call agree"
            ),
            *(f"  seed {seed}: {mismatch}" for seed, mismatch in self.mismatches.items()),
        ]
        for title, counts in [
            ("in which a call was dropped", self.faults),
            ("that drew a feature", self.features),
            ("that reached a gate or an outcome", self.reached),
        ]:
            lines += [f"Scenarios {title}:", *(f"{counts[k]:6} {k}" for k in sorted(counts))]
        return "\n".join(lines)


def record(hadoop: Hadoop, seed: int, preemption: bool) -> dict:
    """A generated scenario without the calls that break Hadoop, and Hadoop's answers to it."""
    whole = generate(seed, preemption)
    scenario, answers, faults = without_hadoops_faults(whole, hadoop.run)
    dropped = len(whole["calls"]) - len(scenario["calls"])
    return {
        "seed": seed,
        "scenario": scenario,
        "hadoop": answers,
        "faults": faults,
        "dropped": dropped,
    }


def save(records: Iterable[dict], path: Path) -> None:
    path.write_bytes(lzma.compress(json.dumps(list(records), separators=(",", ":")).encode()))


def load(path: Path) -> list[dict]:
    return json.loads(lzma.decompress(path.read_bytes()))


def recordings(
    hadoop: Hadoop, seeds: range, preemption: bool, folder: Path | None
) -> Iterator[dict]:
    for seed in seeds:
        path = folder and folder / f"{'preemption' if preemption else 'plain'}-{seed}.json.xz"
        if path and path.exists():
            yield from load(path)
        else:
            yield (recorded := record(hadoop, seed, preemption))
            if path:
                save([recorded], path)


def compare(records: Iterable[dict]) -> Tally:
    tally = Tally()
    for recorded in records:
        scenario, theirs, faults = recorded["scenario"], recorded["hadoop"], recorded["faults"]
        reached = Counter()
        mismatch = first_mismatch(scenario, theirs, play(scenario, reached))
        tally.scenarios += 1
        tally.calls += len(scenario["calls"])
        tally.dropped_calls += recorded["dropped"]
        tally.untouched += not faults
        tally.faults.update({f"{call}: {fault}" for call, fault in faults})
        tally.features.update(scenario["features"])
        tally.reached.update(set(reached))
        if mismatch:
            tally.mismatches[recorded["seed"]] = mismatch
            tally.untouched_mismatches += not faults
    return tally


def smallest(hadoop: Hadoop, seed: int, preemption: bool) -> dict:
    """The seed's scenario, cut down for as long as the same figure still differs."""
    scenario, theirs, _ = without_hadoops_faults(generate(seed, preemption), hadoop.run)
    found = first_mismatch(scenario, theirs, play(scenario))
    if found is None:
        return {}

    def still_differs(smaller: dict) -> bool:
        mismatch = first_mismatch(smaller, hadoop.run(smaller | {"audit": True}), play(smaller))
        return mismatch is not None and (mismatch.call, mismatch.path) == kind

    kind = found.call, found.path
    return shrink(scenario | {"calls": scenario["calls"][: found.position + 1]}, still_differs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--preemption", action="store_true")
    parser.add_argument("--shrink", type=int, metavar="SEED", help="print one mismatch, shrunk")
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps Hadoop's answers for next time"
    )
    parser.add_argument("--record", type=Path, help="only write Hadoop's answers, of both kinds")
    args = parser.parse_args()
    logging.getLogger("capsched").setLevel(logging.ERROR)
    with Hadoop() as hadoop:
        if args.shrink is not None:
            print(json.dumps(smallest(hadoop, args.shrink, args.preemption), indent=1))
            return 0
        seeds = range(args.first, args.first + args.count)
        if args.record:
            both = [recordings(hadoop, seeds, kind, args.keep) for kind in (False, True)]
            save(itertools.chain(*both), args.record)
            return 0
        tally = compare(recordings(hadoop, seeds, args.preemption, args.keep))
    print(tally)
    return 0 if len(tally.mismatches) * 100 <= tally.scenarios else 1


if __name__ == "__main__":
    sys.exit(main())
