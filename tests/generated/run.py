"""Plays generated cases and names the seeds that fail, or prints one seed as a program."""

from __future__ import annotations

import argparse
import sys
import time
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))  # last, so the checkout's package is not used

from tests.generated.children import failure_of, recorded, verdicts
from tests.generated.shrink import shrunk
from tests.placement import choices

say = partial(print, flush=True)


def play(seeds, minutes, most_failures):
    """Whether every seed was played, and passed."""
    start, seen, most_passes = time.monotonic(), Counter(), (0.0, seeds.start)
    played = failed = 0
    with closing(verdicts(seeds)) as results:
        for seed, verdict in results:
            played += 1
            seen.update(verdict.seen)
            most_passes = max(most_passes, (verdict.most_passes_per_item, seed))
            if verdict.failure:
                failed += 1
                say(f"seed {seed}:", verdict.failure.partition("\n")[0])
            if failed >= most_failures or time.monotonic() - start > 60 * minutes:
                break
    say("seen:", ", ".join(f"{name} {count}" for name, count in sorted(seen.items())))
    say("most passes per item: {:.2f}, at seed {}".format(*most_passes))
    say(f"{failed} of {played} failed in {time.monotonic() - start:.0f} s")
    if played < len(seeds):
        say(f"stopped early; go on with --first {seeds[played]} --count {len(seeds) - played}")
    return played == len(seeds) and not failed


def show(seed, shrink):
    """Whether the seed passes."""
    steps, failure = recorded(seed, None if shrink else say)
    if shrink and steps:  # there are none if the configuration is refused
        failure = failure_of(shrunk(steps, failure) if failure else steps, show=say)
    say(failure or f"seed {seed} passes", file=sys.stderr)
    return not failure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100_000, help="how many seeds")
    parser.add_argument("--minutes", type=float, default=90, help="give up after this long")
    parser.add_argument("--failures", type=int, default=20, help="give up after this many")
    parser.add_argument("--no-placement", action="store_true", help="no labels or topology")
    one = parser.add_mutually_exclusive_group()
    one.add_argument("--show", type=int, metavar="SEED", help="print its calls and their events")
    one.add_argument("--shrink", type=int, metavar="SEED", help="the same, cut down to its failure")
    args = parser.parse_args()
    choices.enabled = not args.no_placement
    if args.show is not None:
        return show(args.show, shrink=False)
    if args.shrink is not None:
        return show(args.shrink, shrink=True)
    return play(range(args.first, args.first + args.count), args.minutes, args.failures)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
