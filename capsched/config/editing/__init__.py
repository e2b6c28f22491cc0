"""The operator's own files with some settings changed, and every other byte as it was.

`changes` says which properties differ, and a writer for each format puts them into its text.
Whatever is written is read back, and must mean what the old files mean with the overrides.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from attrs import frozen

from capsched.config.builder import build_config
from capsched.config.editing.changes import Change, Revision, unwritable
from capsched.config.editing.key_values import edit_key_values
from capsched.config.editing.queue_file import edit_queue_file
from capsched.config.editing.scheduler_conf import scheduler_conf_body
from capsched.config.editing.volcano_file import edit_manifests
from capsched.config.editing.xml_file import edit_xml
from capsched.config.loading import notation_of, read_properties
from capsched.config.schema import ROOT
from capsched.config.settings import PREFIX, SCHEDULER
from capsched.config.values import listed
from capsched.model.errors import InputError, Problem, Source

__all__ = ["Edited", "edited", "scheduler_conf"]


@frozen
class Edited:
    files: Mapping[Path, bytes]  # each file of the source, changed or not; the main one is last
    notes: tuple[Problem, ...]


def edited(
    source: str | PathLike[str], overrides: Mapping[str, str], *, main_only: bool = False
) -> Edited:
    """With `main_only`, a Hadoop folder's changes all go into its capacity-scheduler.xml.

    Raises `InputError` if the source is wrong, or its format cannot say what the overrides do.
    """
    revision = Revision(Path(source), overrides)
    main = list(revision.files)[-1]
    notation, notes = notation_of(main, revision.files[main]), []
    if notation == "yaml":
        files = _edit_yaml(revision, main)
    else:
        edit = edit_xml if notation == "xml" else edit_key_values
        files = dict(revision.files)
        editable = [main] if main_only else list(files)
        for path in editable:
            changes = [each for each in revision.changes if path in _homes(each, editable)]
            files[path] = edit(files[path], changes, path) if changes else files[path]
            notes += _notes(changes, path)
    _check(revision, files)
    return Edited(files, tuple(notes))


def scheduler_conf(
    source: str | PathLike[str], overrides: Mapping[str, str]
) -> tuple[str, tuple[Problem, ...]]:
    """The body of a `PUT /ws/v1/cluster/scheduler-conf` that makes the changes, and notes."""
    revision = Revision(Path(source), overrides)
    if revision.config.capacity_mode == "deserved":
        raise unwritable("Hadoop's scheduler-conf API has no deserved amounts", revision.origin)
    return scheduler_conf_body(revision)


def _edit_yaml(revision: Revision, main: Path) -> dict[Path, bytes]:
    listing = revision.before.peek(f"{PREFIX}{ROOT}.queues")
    if listing and listing.name.startswith("spec."):
        return edit_manifests(revision)
    return {main: edit_queue_file(revision, main)}


def _homes(change: Change, files: Sequence[Path]) -> Sequence[Path]:
    """A value is changed where it stands. A later file overrides one that cannot be edited."""
    if change.new is None:
        return files
    if change.old and change.old.source:
        return [path for path in files if str(path) == change.old.source.file] or files[-1:]
    wanted = _hadoops_file(change.property)
    return [path for path in files if path.name == wanted] or files[-1:]


def _hadoops_file(name: str) -> str:
    if name.startswith("yarn.resource-types"):
        return "resource-types.xml"
    return "capacity-scheduler.xml" if name.startswith(PREFIX) else "yarn-site.xml"


def _notes(changes: Sequence[Change], path: Path) -> list[Problem]:
    added = [each for each in changes if each.new]
    own = [each.property for each in added if each.setting.extension]
    of_site = [
        each.property
        for each in added
        if SCHEDULER.by_hadoop_name(each.property) and not each.property.startswith(PREFIX)
        if each.property not in own and path.name not in ("yarn-site.xml", "resource-types.xml")
    ]
    messages = {
        "ignored": own and f"Hadoop ignores {listed(own)}",
        "yarn-site": of_site and f"for Hadoop, move to yarn-site.xml: {listed(of_site)}",
    }
    return [Problem(code, message) for code, message in messages.items() if message]


def _check(revision: Revision, files: Mapping[Path, bytes]) -> None:
    try:
        config = build_config(*read_properties(revision.path, files.__getitem__))
    except InputError as error:
        cause = error.problems[0].message
    else:
        if config == revision.config:
            return
        cause = "it would not mean the same there"
        if final := [each for each in config.warnings if "it is final" in each.message]:
            cause = final[0].message
    keys = listed(list(revision.overrides))
    raise unwritable(f"cannot take the change to {keys}: {cause}", Source(str(revision.path)))
