"""A whole ResourceManager on loopback, whose nodes and AMs exist only in its records."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.oracle.hadoop import OracleError, build


class ResourceManager:
    def __init__(self, jvm: subprocess.Popen[str]) -> None:
        self._jvm = jvm
        self.url = f"http://127.0.0.1:{int(self._answer())}"

    def call(self, name: str, **fields: Any) -> None:
        """Returns once heartbeats hand out nothing more, so no test has to wait or poll."""
        print(json.dumps({"call": name, **fields}), file=self._jvm.stdin, flush=True)
        self._answer()

    def _answer(self) -> str:
        assert self._jvm.stdout is not None
        line = self._jvm.stdout.readline()
        if not line:
            raise OracleError(f"the ResourceManager exited with status {self._jvm.wait()}")
        return line


@contextmanager
def resource_manager(folder: Path) -> Iterator[ResourceManager]:
    """It reads its XML files from `folder`, and again on the call `refresh`."""
    command = [
        *("java", "-XX:TieredStopAtLevel=1", "--add-opens=java.base/java.lang=ALL-UNNAMED"),
        *(f"-Djava.io.tmpdir={folder}", "-cp", os.pathsep.join([str(folder), build()])),
        "capsched.oracle.LiveResourceManager",
    ]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as jvm:
        try:
            yield ResourceManager(jvm)
        finally:
            jvm.terminate()
