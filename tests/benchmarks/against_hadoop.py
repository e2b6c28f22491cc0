"""The same calls through capsched and through Hadoop 3.4, alternating: `tox -e bench`."""

from __future__ import annotations

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import capsched
from tests.benchmarks.replay import digest
from tests.benchmarks.workloads import WORKLOADS
from tests.oracle.hadoop import Hadoop

Json = dict[str, Any]
CHECKOUT = Path(__file__).parents[2]
JVM = ("-Xms6g", "-Xmx6g", "-XX:+UseParallelGC")


def run_hadoop(hadoop: Hadoop, scenario: Json) -> Json:
    result = hadoop.run(scenario | {"time": True})
    answers = list(zip(scenario["calls"], result["results"], strict=True))
    grants = [
        (container.partition("/")[0], node)
        for _, answer in answers
        for container, node, _ in answer.get("allocated", [])
    ]
    preempted = sum(len(a.get("ended", [])) for call, a in answers if call["call"] == "monitor")
    return {
        "seconds": result["seconds"],
        "peak_bytes": result["peak_heap"],
        "live_bytes": result["live_heap"],
        "digest": digest(grants, preempted),
    }


def run_capsched(script: Path, package_parent: Path, *options: str) -> Json:
    """-P keeps the working directory from deciding which capsched is imported."""
    path = os.pathsep.join([str(package_parent), str(CHECKOUT)])
    command = [sys.executable, "-P", "-m", "tests.benchmarks.replay", str(script), *options]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path})
    return json.loads(output)


def summary(runs: list[Json]) -> str:
    times = [run["seconds"] for run in runs]
    return f"{statistics.median(times):.2f} s ({min(times):.2f}–{max(times):.2f})"


def measure(
    name: str, hadoop: Hadoop, builds: dict[str, Path], warm_ups: int, repeats: int
) -> bool:
    make, target = WORKLOADS[name]
    scenario = make()
    runs: dict[str, list[Json]] = {side: [] for side in ["Hadoop", *builds]}
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.json")
        script.write_text(json.dumps(scenario))
        for _ in range(warm_ups):
            run_hadoop(hadoop, scenario)
        for _ in range(repeats):
            runs["Hadoop"].append(run_hadoop(hadoop, scenario))
            for build, package_parent in builds.items():
                runs[build].append(run_capsched(script, package_parent))
        tail = run_capsched(script, next(iter(builds.values())), "--each-call")
    same = len({run["digest"] for side in runs.values() for run in side}) == 1
    median = {side: statistics.median(r["seconds"] for r in runs[side]) for side in runs}
    cells = [name, summary(runs["Hadoop"])]
    for build in builds:
        cells += [summary(runs[build]), f"{median['Hadoop'] / median[build]:.1f}×"]
    first, hadoops = runs[next(iter(builds))], runs["Hadoop"]
    peaks = [(hadoops, "live_bytes"), (hadoops, "peak_bytes"), (first, "peak_bytes")]
    memory = " / ".join(f"{max(run[key] for run in side) >> 20}" for side, key in peaks)
    cells += [f"{target}×", f"{tail['p99'] * 1e6:.0f} µs / {tail['longest'] * 1e3:.1f} ms", memory]
    print("|", " | ".join([*cells, "yes" if same else "NO"]), "|", flush=True)
    return same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)}; default all")
    parser.add_argument("--warm-ups", type=int, default=2, help="untimed Hadoop runs of each")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only-installed", action="store_true", help="skip the pure checkout")
    args = parser.parse_args()
    installed = Path(capsched.__file__).parents[1]
    builds = {"compiled": installed} if installed != CHECKOUT else {}
    builds |= {} if args.only_installed else {"pure": CHECKOUT}
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    columns = ["Workload", "Hadoop", *(c for build in builds for c in (build, "ratio"))]
    columns += ["Target", "capsched's p99 / longest call"]
    columns += ["MiB: Hadoop live / peak / capsched peak", "Same allocations"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    with Hadoop(*JVM) as hadoop:
        names = args.workloads or WORKLOADS
        agreed = [measure(name, hadoop, builds, args.warm_ups, args.repeats) for name in names]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
