"""`--output` and `--scheduler-conf`: a command's changes, written in the operator's own terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any

import click
from attrs import frozen

from capsched.cli.output import print_problems
from capsched.cli.saving import OUTPUT, check_outputs, is_same, save, save_folder
from capsched.config.editing import edited, scheduler_conf
from capsched.config.files import refusal
from capsched.model.errors import Problem, Source


@frozen
class Outputs:
    output: Path | None
    request: Path | None

    def __bool__(self) -> bool:
        return bool(self.output or self.request)

    def check(
        self, queues: str, inputs: Iterable[str | None] = (), others: Iterable[Path | None] = ()
    ) -> None:
        """Before the run, and without touching a file. `others` are the command's other outputs."""
        files = list(edited(queues, {}).files) if self.output else []
        outputs = [*self._places(queues, files).values(), self.request, *others]
        if self.request:
            scheduler_conf(queues, {})
        if self.output and self._is_folder(queues) and not self.output.exists():
            outputs = [self.output, *outputs[len(files) :]]
        check_outputs(outputs, [queues, *map(str, files), *inputs])

    def write(self, queues: str, overrides: Mapping[str, str]) -> None:
        contents: dict[Path, str | bytes] = {}
        notes: list[Problem] = []
        if self.output:
            result = edited(queues, overrides, main_only=not self._is_folder(queues))
            places = self._places(queues, list(result.files))
            contents |= {place: result.files[file] for file, place in places.items()}
            notes += result.notes
        if self.request:
            contents[self.request], remarks = scheduler_conf(queues, overrides)
            notes += remarks
        if self.output and self._is_folder(queues):
            save_folder(self.output, contents)
        else:
            save(contents)
        written = [Problem("written", "written", Source(str(path))) for path in contents]
        print_problems("note", [*written, *notes])

    def _is_folder(self, queues: str) -> bool:
        output = self.output
        return bool(output and Path(queues).is_dir() and (output.is_dir() or not output.suffix))

    def _places(self, queues: str, files: list[Path]) -> dict[Path, Path]:
        """Where each of the source's files is written."""
        if self.output is None:
            return {}
        if is_same(self.output, Path(queues)):
            message = "cannot be written: it is QUEUES, which is kept; give another name"
        elif self._is_folder(queues):
            return {file: self.output / file.name for file in files}
        elif len(files) == 1 or files[-1].suffix == ".xml":
            return {files[-1]: self.output}
        else:
            message = f"cannot hold the {len(files)} files of {queues}; name a folder"
        raise refusal("unwritable-file", message, Source(str(self.output)))


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass them to `command` as one argument, `outputs`."""

    @click.option(
        "-o",
        "--output",
        type=OUTPUT,
        metavar="PATH",
        help="Write a copy of QUEUES in which only the changed lines differ.",
    )
    @click.option(
        "--scheduler-conf",
        "request",
        type=OUTPUT,
        metavar="FILE",
        help="Write the change as a request body for Hadoop's scheduler-conf API.",
    )
    @wraps(command)
    def gather(*, output: Path | None, request: Path | None, **arguments: Any) -> None:
        command(outputs=Outputs(output, request), **arguments)

    return gather
