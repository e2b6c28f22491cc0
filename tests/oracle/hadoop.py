"""Builds the Java oracle and runs scenarios through it. README.md has the protocol."""

from __future__ import annotations

import fcntl
import json
import os
import subprocess
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).parent / "java"

# Preemption keeps queues in sets ordered by identity hash, which changes from run to run. With one
# hash for every object, those sets keep their order of insertion. That could slow Hadoop down, so
# timed scenarios get a JVM of their own without it.
REPEATABLE = (
    "-XX:+UnlockExperimentalVMOptions",
    "-XX:hashCode=2",
    "-XX:+UseSerialGC",
    "-XX:-OmitStackTraceInFastThrow",  # A crash reads the same however often it has happened.
)
HUNG = "it never returns"


class OracleError(RuntimeError):
    """The oracle could not be built, died, or was sent a malformed scenario."""


def build(project: Path = PROJECT) -> str:
    """Compile the oracle if it is stale, and return its class path."""
    target = project / "target"
    target.mkdir(exist_ok=True)
    stamp = target / "built"
    sources = [project / "pom.xml", *project.glob("src/**/*.java")]
    with (target / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Parallel test workers share the one folder.
        newest = max(source.stat().st_mtime for source in sources)
        if not stamp.exists() or stamp.stat().st_mtime < newest:
            command = ["mvn", "-q", "-B", "compile", "dependency:build-classpath"]
            maven = subprocess.run(
                command, cwd=project, capture_output=True, text=True, check=False
            )
            if maven.returncode:
                raise OracleError(f"the build failed:\n{maven.stdout}{maven.stderr}")
            stamp.touch()
    libraries = (target / "classpath.txt").read_text().strip()
    return os.pathsep.join([str(target / "classes"), libraries])


class Hadoop:
    """Hadoop's CapacityScheduler, in JVMs that last for the `with` block."""

    def __init__(self, *java_options: str) -> None:
        self._java_options = java_options
        self._jvms: dict[bool, subprocess.Popen[str]] = {}

    def __enter__(self) -> Hadoop:
        self._class_path = build()
        return self

    def __exit__(self, *exception: object) -> None:
        while self._jvms:
            _, jvm = self._jvms.popitem()
            jvm.terminate()
            jvm.communicate()

    def run(self, scenario: dict[str, Any]) -> dict[str, Any]:
        """Play one scenario on a new scheduler, and return what Hadoop did."""
        timed = bool(scenario.get("time"))
        jvm = self._jvm(timed=timed)
        assert jvm.stdin is not None
        assert jvm.stdout is not None
        print(json.dumps(scenario), file=jvm.stdin, flush=True)
        line = jvm.stdout.readline()
        if not line:
            raise OracleError(f"the JVM exited with status {jvm.wait()}")
        result: dict[str, Any] = json.loads(line)
        if "hung" in result:  # The JVM has ended itself. The calls before that one still stand.
            self._jvms.pop(timed).communicate()
            if "run" in scenario:
                raise OracleError("a step of the run never returns")
            result = self.run(scenario | {"calls": scenario["calls"][: result["hung"]]})
            result["results"].append({"crashed": HUNG})
        if "error" in result:
            raise OracleError(result["error"])
        return result

    def _jvm(self, *, timed: bool) -> subprocess.Popen[str]:
        if timed not in self._jvms:
            options = [*(() if timed else REPEATABLE), *self._java_options]
            self._jvms[timed] = subprocess.Popen(
                ["java", *options, "-cp", self._class_path, "capsched.oracle.Main"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                encoding="utf-8",
            )
        return self._jvms[timed]
