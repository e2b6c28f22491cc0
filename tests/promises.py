"""The long form of the promises: `python -P tests/promises.py waiting --count 100000`."""

import argparse
import importlib
import multiprocessing
import resource
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # last, so the checkout's package is not used

from tests.placement import choices
from tests.verdicts import CPU_SECONDS, Verdict

MOST_SEEDS_SHOWN = 30


def cap(limit: int, value: int) -> None:
    hard = resource.getrlimit(limit)[1]
    resource.setrlimit(limit, (value if hard == resource.RLIM_INFINITY else min(value, hard), hard))


def work(judges, seeds: range, sender) -> None:
    """The system ends this process if a case hangs in compiled code, which ignores the timer."""
    cap(resource.RLIMIT_CORE, 0)
    for seed in seeds:
        cap(resource.RLIMIT_CPU, int(time.process_time()) + 3 * CPU_SECONDS)
        sender.send(judges.judge(seed))


def verdicts(judges, seeds: range) -> Iterator[tuple[int, Verdict]]:
    """From a worker, which is replaced if a case kills it."""
    context, done = multiprocessing.get_context("fork"), 0
    while done < len(seeds):
        receiver, sender = context.Pipe(duplex=False)
        worker = context.Process(target=work, args=(judges, seeds[done:], sender), daemon=True)
        worker.start()
        sender.close()
        with receiver, suppress(EOFError):
            while done < len(seeds):
                yield seeds[done], receiver.recv()
                done += 1
        worker.join()
        if done < len(seeds):
            yield seeds[done], Verdict({judges.ENDS: f"its process ended with {worker.exitcode}"})
            done += 1


def sweep(judges, seeds: range) -> bool:
    """Returns whether every promise held."""
    failing, reached = defaultdict(list), Counter()
    for seed, verdict in verdicts(judges, seeds):
        reached.update(verdict.reached)
        for promise, how in verdict.broken.items():
            if not failing[promise]:
                print(f"seed {seed} breaks {promise}: {how}", flush=True)
            failing[promise].append(seed)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{len(seeds)} cases from seed {seeds.start}: {usage.ru_utime:.1f} CPU s")
    print("reached:", ", ".join(f"{what} {times}" for what, times in sorted(reached.items())))
    for promise in judges.PROMISES:
        print(f"{promise}: {len(failing[promise])} broken", *failing[promise][:MOST_SEEDS_SHOWN])
    return not any(failing.values())


def show(judges, seed: int) -> bool:
    told = Verdict()
    with told.unless_it_ends(judges.ENDS):
        for line in judges.story(seed):
            print(line)
    broken = told.broken | next(verdicts(judges, range(seed, seed + 1)))[1].broken
    for promise, how in broken.items():
        print(f"# BROKEN {promise}: {how}")
    return not broken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=["waiting", "preemption", "placement"])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--step", type=int, default=1, help="10 keeps to one kind of case")
    parser.add_argument("--memory", type=int, default=2048, metavar="MIB", help="the most to use")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one case and its course")
    parser.add_argument("--no-placement", action="store_true", help="no labels or topology")
    options = parser.parse_args()
    choices.enabled = not options.no_placement
    judges = importlib.import_module(f"tests.{options.subject}.judges")
    cap(resource.RLIMIT_AS, options.memory << 20)
    seeds = range(options.first, options.first + options.count * options.step, options.step)
    held = sweep(judges, seeds) if options.show is None else show(judges, options.show)
    sys.exit(not held)


if __name__ == "__main__":
    main()
