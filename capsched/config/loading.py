"""The ways in. A reader is imported only when a file needs it, to keep `import capsched` light."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, Final, Literal

from capsched.config.builder import build_config
from capsched.config.embedded import Property, embedded
from capsched.config.files import read_bytes, refusal
from capsched.config.hadoop_properties import PropertyList, is_key_value_text
from capsched.config.located import Excerpt, locate
from capsched.config.lookalikes import advice
from capsched.config.manifests import is_manifest, queue_manifests
from capsched.config.overrides import apply_overrides
from capsched.config.properties import Entry, Properties
from capsched.config.queue_yaml import read_queue_yaml
from capsched.config.report import Report, advised
from capsched.config.schema import SchedulerConfig
from capsched.config.settings import PREFIX
from capsched.config.volcano import read_manifests
from capsched.model.errors import InputError, InvalidCall, Source

# A later file overrides an earlier one.
_HADOOP_FILES: Final = ("yarn-site.xml", "resource-types.xml", "capacity-scheduler.xml")
_YAML_SUFFIXES: Final = (".yaml", ".yml", ".json")
_XML_TAG: Final = re.compile(rb"<(?:configuration|property|allocations)[\s>/]")
_NO_OVERRIDES: Final[Mapping[str, str]] = MappingProxyType({})

ConfigSource = str | PathLike[str] | Mapping[str, Any]
ReadBytes = Callable[[Path], bytes]


def load_config(
    source: ConfigSource, *, overrides: Mapping[str, str] = _NO_OVERRIDES
) -> SchedulerConfig:
    """Read Hadoop's properties, the queue YAML or Volcano manifests: a file, folder or mapping.

    `overrides`, such as `{"root.dev.user-limit-factor": "2"}`, replace the source's settings.
    Raises `InputError` with every error. The warnings are in the result.
    """
    properties, report = read_properties(source)
    apply_overrides(overrides, properties, report)
    return build_config(properties, report)


def from_properties(values: Mapping[str, str]) -> SchedulerConfig:
    """Read Hadoop's properties, by their full names, as Hadoop would."""
    properties = Properties()
    for name, value in values.items():
        properties.put(name, Entry(str(value), name, None, "xml"))
    return build_config(properties, Report())


def from_manifests(manifests: Iterable[Mapping[str, Any]]) -> SchedulerConfig:
    """Read Volcano Queue objects, as the Kubernetes API gives them."""
    properties, report = Properties(), Report()
    read_manifests(manifests, properties, report)
    return build_config(properties, report)


def read_properties(
    source: ConfigSource, read: ReadBytes = read_bytes
) -> tuple[Properties, Report]:
    """The first half of `load_config`. Properties may be changed before `build_config`."""
    report = Report()
    if isinstance(source, Mapping):
        properties = Properties()
        _read_documents([source], properties, report)
    elif isinstance(source, str | PathLike):
        path = Path(source)
        properties = Properties(Source(str(path)))
        (_read_folder if _is_folder(path) else _read_file)(path, read, properties, report)
    else:
        raise InvalidCall(f"a configuration is a path or a mapping, not {type(source).__name__}")
    return properties, report


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:  # reading it as a file will say what is wrong
        return False


def _read_file(path: Path, read: ReadBytes, properties: Properties, report: Report) -> None:
    content = read(path)
    try:
        read_content(path, content, properties, report)
    except InputError as error:
        raise InputError(advised(error.problems, advice(content))) from None
    if properties.peek(f"{PREFIX}root.queues") is None:
        report.advice = advice(content)


def notation_of(path: Path, content: bytes) -> Literal["xml", "key=value", "yaml"]:
    """By the file's suffix or, if that does not tell, by what is in it."""
    suffix = path.suffix.lower()
    is_unmarked = suffix not in _YAML_SUFFIXES
    if suffix == ".xml" or (is_unmarked and _XML_TAG.search(content)):
        return "xml"
    if suffix == ".properties" or (is_unmarked and is_key_value_text(content)):
        return "key=value"
    return "yaml"


def read_content(path: Path, content: bytes, properties: Properties, report: Report) -> None:
    match notation_of(path, content):
        case "xml":
            _read_xml({path: content}, properties, report)
        case "key=value":
            PropertyList(properties, report).add_file(content, str(path))
        case "yaml":
            _read_documents(_parse_yaml(path, content), properties, report)


def _read_folder(folder: Path, read: ReadBytes, properties: Properties, report: Report) -> None:
    try:
        files = sorted(path for path in folder.iterdir() if not path.is_dir())
    except OSError as error:
        message = f"cannot be read: {error.strerror}"
        raise refusal("unreadable-file", message, properties.origin) from None
    if hadoop_files := [folder / name for name in _HADOOP_FILES if folder / name in files]:
        _read_xml({path: read(path) for path in hadoop_files}, properties, report)
        return
    yaml_files = [path for path in files if path.suffix.lower() in _YAML_SUFFIXES]
    documents = [each for path in yaml_files for each in _parse_yaml(path, read(path))]
    if not any(map(is_manifest, documents)):
        message = "this folder has neither a capacity-scheduler.xml nor Volcano manifests"
        message += "; for a queue YAML, name the file" if documents else ""
        raise refusal("no-queues", message, properties.origin)
    _read_documents(documents, properties, report)


def _read_xml(files: Mapping[Path, bytes], properties: Properties, report: Report) -> None:
    from capsched.config.hadoop_xml import XmlReader  # noqa: PLC0415

    reader = XmlReader(PropertyList(properties, report), report)
    for path, content in files.items():
        reader.read(path, content)


def _parse_yaml(path: Path, content: bytes) -> list[object]:
    from capsched.config.yaml_source import parse_documents  # noqa: PLC0415

    return parse_documents(content, str(path))


def _read_embedded(found: list[Property | Excerpt], properties: Properties, report: Report) -> None:
    listed = PropertyList(properties, report)
    for each in found:
        if isinstance(each, Property):
            listed.add_value(each.name, each.value, each.source, is_final=each.is_final)
        elif each.is_xml:
            from capsched.config.hadoop_xml import XmlReader  # noqa: PLC0415

            XmlReader(listed, report).read_excerpt(each)
        else:
            listed.add_lines(each.text, each.source_of)


def _read_documents(documents: list[object], properties: Properties, report: Report) -> None:
    has_manifests = any(map(is_manifest, documents))
    has_queues = has_manifests and any(queue_manifests(documents, Report()))
    if not has_queues and (found := embedded(documents)):
        _read_embedded(found, properties, report)
    elif has_manifests:
        read_manifests(documents, properties, report)
    elif not documents:
        raise refusal("empty-file", "is empty", properties.origin)
    elif len(documents) > 1:
        message = "a second YAML document starts here; a queue file holds only one"
        raise refusal("syntax", message, locate(documents, 1))
    else:
        read_queue_yaml(documents[0], properties, report)
