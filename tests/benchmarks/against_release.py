"""The same calls through the installed capsched and through an earlier commit, alternating.

Both must be compiled. Fails if their allocations differ, or the speed falls below `--least`.
"""

from __future__ import annotations

import argparse
import json
import operator
import os
import statistics
import subprocess
import sys
import tempfile
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import capsched
from tests.benchmarks.against_hadoop import CHECKOUT, run_capsched
from tests.benchmarks.workloads import WORKLOADS

RELEASE = "2c72cc9"


def is_compiled(package_parent: Path) -> bool:
    """For this Python: another version would quietly import the sources beside the binaries."""
    return any((package_parent / "capsched").rglob(f"*{EXTENSION_SUFFIXES[0]}"))


def release_in(folder: Path, commit: str) -> Path:
    """The folder that holds the release's package, which is built first if it is not there."""
    for parent in [folder, *folder.glob("lib/python*/site-packages")]:
        if (parent / "capsched").is_dir():
            return parent
    print(f"Compiling {commit} into {folder}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "capsched.tar")
        export = ["git", "-C", CHECKOUT, "archive", "--prefix=capsched/", "-o", archive, commit]
        install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder]
        subprocess.run(export, check=True)
        compiled = os.environ | {"CAPSCHED_BUILD": "compiled"}
        subprocess.run([*install, archive], check=True, env=compiled)
    return folder


def script_in(folder: Path, name: str) -> Path:
    script = folder / f"{name}.json"
    if not script.exists():
        folder.mkdir(parents=True, exist_ok=True)
        draft = script.with_suffix(".part")  # so that an interrupted run leaves no half script
        draft.write_text(json.dumps(WORKLOADS[name][0]()))
        draft.replace(script)
    return script


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):.3f} s ({min(times):.3f}–{max(times):.3f})"


def measure(script: Path, release: Path, installed: Path, repeats: int, least: float) -> bool:
    old, new = [], []
    sides = [(old, release), (new, installed)]
    for _ in range(repeats):
        for runs, package_parent in sides:
            runs.append(run_capsched(script, package_parent))
        sides.reverse()  # neither always goes first
    same = len({run["digest"] for run in old + new}) == 1
    before, now = ([run["seconds"] for run in runs] for runs in (old, new))
    speed = statistics.median(map(operator.truediv, before, now))  # a pair shares its noise
    cells = [script.stem, summary(before), summary(now)]
    cells += [
        f"{speed:.2f}×{'' if speed >= least else ' SLOWER'}",
        f"{min(before) / min(now):.2f}×",
    ]
    print("|", " | ".join([*cells, "yes" if same else "NO"]), "|", flush=True)
    return same and speed >= least


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)}; default all")
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--least", type=float, default=0.9, help="of the release's speed")
    parser.add_argument("--commit", default=RELEASE, help="what to build, if it has to be built")
    parser.add_argument(
        "--release", type=Path, help="a folder or venv with the release; built there if it has none"
    )
    parser.add_argument("--scripts", type=Path, help="a folder to keep the generated scripts in")
    args = parser.parse_args()
    if unknown := [name for name in args.workloads if name not in WORKLOADS]:
        parser.error(f"there is no workload {unknown[0]}")
    installed = Path(capsched.__file__).parents[1]
    if not is_compiled(installed):
        parser.error(f"the capsched in {installed} is not compiled")
    with tempfile.TemporaryDirectory() as scratch:
        release = release_in((args.release or Path(scratch, "release")).resolve(), args.commit)
        if not is_compiled(release):
            parser.error(f"the capsched in {release} is not compiled for this Python")
        print(f"Release: {release}\nInstalled: {installed}")
        columns = ["Workload", "Release", "Installed", "Speed", "By best runs", "Same allocations"]
        print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
        scripts = (script_in(args.scripts or Path(scratch), n) for n in args.workloads or WORKLOADS)
        kept = [measure(script, release, installed, args.repeats, args.least) for script in scripts]
    return 0 if all(kept) else 1


if __name__ == "__main__":
    sys.exit(main())
