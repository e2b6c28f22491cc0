"""The files that commands write: each is written whole, or left as it was."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

import click

from capsched.config.files import refusal
from capsched.model.errors import Source

OUTPUT: Final = click.Path(readable=False, path_type=Path)

report_option: Final = click.option(
    "--report",
    type=OUTPUT,
    metavar="FILE.html",
    help="Write one page with charts, to read offline.",
)
csv_option: Final = click.option(
    "--csv", type=OUTPUT, metavar="FILE", help="Write each application's result as a row."
)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | None]) -> None:
    """Before the run, which may be long, and without touching a file."""
    taken = [Path(file) for file in inputs if file]
    for path in filter(None, outputs):
        try:
            fault = _fault(path, taken)
        except OSError as error:
            fault = error.strerror
        if fault:
            raise refusal("unwritable-file", f"cannot be written: {fault}", Source(str(path)))
        taken.append(path)


def _fault(path: Path, taken: Iterable[Path]) -> str | None:
    if any(is_same(path, other) for other in taken):
        return "this command already reads or writes it"
    if path.is_dir():
        return "it is a folder"
    if not path.parent.is_dir():
        return f"there is no folder {path.parent}"
    return None if os.access(path if path.exists() else path.parent, os.W_OK) else "no permission"


def is_same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def save(files: Mapping[Path, str | bytes]) -> None:
    """Write each beside its place, and only then move them in: a failure spoils no earlier file."""
    with ExitStack() as folders:
        drafts = []
        for path, text in files.items():
            content = text if isinstance(text, bytes) else text.encode(errors="backslashreplace")
            with _refusing(path):
                target = Path(os.path.realpath(path))
                if path.exists() and not target.is_file():  # a pipe or a device
                    path.write_bytes(content)
                else:
                    drafts.append((path, _draft(target, content, folders), target))
        for path, draft, target in drafts:
            with _refusing(path):  # copied only where it cannot be renamed, as onto a mounted file
                shutil.move(draft, target, shutil.copyfile)


def save_folder(folder: Path, files: Mapping[Path, str | bytes]) -> None:
    """As `save`, for files of which some are in a folder that may be new."""
    is_new = not folder.exists()
    with _refusing(folder):
        folder.mkdir(exist_ok=True)
    try:
        save(files)
    finally:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def _draft(path: Path, content: bytes, folders: ExitStack) -> Path:
    beside = path.parent if os.access(path.parent, os.W_OK) else None
    draft = Path(folders.enter_context(TemporaryDirectory(prefix=".", dir=beside)), path.name)
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # some file systems tell only now that they are full
    if path.exists():
        shutil.copymode(path, draft)
    return draft


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"cannot be written: {error.strerror}"
        raise refusal("unwritable-file", message, Source(str(path))) from None
