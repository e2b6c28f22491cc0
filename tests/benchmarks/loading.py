"""What reading a workload YAML costs for each megabyte, at one size and at ten times that.

    python tests/benchmarks/loading.py [--megabytes N]

Each file is read in a process of its own. The time is CPU time and the memory is the peak resident
size, both less those of a file of one application. Exits with 1 if a ratio is over the target.
"""

from __future__ import annotations

import argparse
import os
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

TARGET = 12.0
READ = "import sys; from capsched.simulation import load_workload; load_workload(sys.argv[1])"


def write(path: Path, megabytes: float) -> None:
    dice, number = random.Random(0), 0
    with path.open("w") as file:
        file.write("nodes: [{count: 100, resources: {memory: 64Gi, vcores: 32}}]\napplications:\n")
        while not number or file.tell() < megabytes * 1e6:
            number += 1
            file.write(
                f"  - {{name: job{number}, user: u{dice.randrange(40)}, queue: etl, "
                f"submit: {number * 7}, am: {{memory: 2Gi, vcores: 1}}, "
                f"tasks: [{{count: {dice.randint(1, 50)}, duration: {dice.randint(9, 9000)}, "
                f"resources: {{memory: {dice.randint(1, 8)}Gi, vcores: 1}}}}]}}\n"
            )


def cost(path: Path, megabytes: float) -> tuple[float, float]:
    """CPU seconds and MiB."""
    write(path, megabytes)
    with subprocess.Popen([sys.executable, "-c", READ, path]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    per_mebibyte = 2**20 if sys.platform == "darwin" else 2**10
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / per_mebibyte


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=2)
    size = parser.parse_args().megabytes
    with TemporaryDirectory() as folder:
        base, small, large = (
            cost(Path(folder, "work.yaml"), each) for each in (0, size, 10 * size)
        )
    ratios = []
    for measure, unit in enumerate(("s", "MiB")):
        less, more = small[measure] - base[measure], large[measure] - base[measure]
        ratios.append(more / less)
        print(
            f"{size:g} MB: {less:.1f} {unit}; ten times that: {more:.1f} {unit}; {more / less:.1f}"
        )
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
