"""One changed setting: what it does to a configuration, and how its file would spell it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Final, Literal, TypeVar

from attrs import evolve, field, frozen

from capsched.config import settings
from capsched.config.properties import Properties
from capsched.config.report import Report
from capsched.config.schema import ROOT, Acl, QueueConfig, SchedulerConfig
from capsched.config.scope import Scope, property_name
from capsched.config.settings import NAME, Setting
from capsched.config.templates import ANY_QUEUE
from capsched.config.validation import validate
from capsched.diagnosis.explanation import SettingChange
from capsched.model.errors import InputError, Source
from capsched.model.quantity import MEMORY, VCORES
from capsched.model.resource import from_units
from capsched.queues.queue import Queue

T = TypeVar("T")
Syntax = Literal["xml", "yaml", "volcano"]
Value = bool | float | str | Acl | Mapping[str, int]
Bound = Literal["or more", "or less", ""]

MOST_RIVALS: Final = 3  # other queues whose settings are tried
_VOLCANO_FIELDS: Final = {"maximum-capacity": "capability", "guarantee": "guarantee.resource"}


@frozen
class Edit:
    """`paths` are where the setting may be written, the best first; `("",)` is the scheduler."""

    paths: tuple[str, ...]
    setting: Setting[Any]
    value: Value
    apply: Callable[[SchedulerConfig], SchedulerConfig] = field(eq=False)
    name: str = ""  # the user, partition or resource in the setting's key
    bound: Bound = "or more"

    def spelt_for(self, config: SchedulerConfig) -> SettingChange:
        key, syntax = self.setting.key.replace(NAME, self.name), syntax_of(config)
        path = next((each for each in self.paths if (each, key) in config.sources), self.paths[0])
        written, source = config.sources.get((path, key), (None, None))
        if syntax == "xml":
            option = setting = property_name(path, self.setting, self.name)
        else:
            option = f"{path}.{key}" if path else key
            setting = written or _new_key(path, key, syntax)
        value = _text(self.value, self.setting, syntax)
        return SettingChange(
            setting=setting,
            value=value,
            bound=self.bound,
            source=source or self._place_to_add(config),
            is_new=written is None,
            override=f"{option}={value}",
        )

    def _place_to_add(self, config: SchedulerConfig) -> Source | None:
        path = self.paths[0]
        while path:
            if near := where(config, path, "capacity", "queues"):
                return near
            path = path.rpartition(".")[0]
        is_of_site = not (self.paths[0] or self.setting.hadoop.startswith(settings.PREFIX))
        if is_of_site and syntax_of(config) == "xml":
            return Source("yarn-site.xml")
        top = where(config, ROOT, "queues")
        return top and Source(top.file)


@frozen
class Adjustment:
    """`edits(step)` for each of `steps`, from the smallest change to the largest."""

    steps: int
    edits: Callable[[int], Sequence[Edit]]


def over(values: Sequence[T], edit: Callable[[T], Edit]) -> Adjustment:
    return Adjustment(len(values), lambda step: [edit(values[step])])


def switch(*changes: Edit) -> Adjustment:
    return Adjustment(1 if changes else 0, lambda _: changes)


def of_field(
    queue: Queue, setting: Setting[Any], field: str, value: Value, bound: Bound = "or more"
) -> Edit:
    fields: dict[str, Any] = {field: value}
    return of_queue(queue, setting, value, partial(evolve, **fields), bound=bound)


def where(config: SchedulerConfig, path: str, *keys: str) -> Source | None:
    """Where the first of `keys` that a queue has is written."""
    places = (config.sources.get((path, key)) for key in keys)
    return next((place[1] for place in places if place), None)


def syntax_of(config: SchedulerConfig) -> Syntax:
    """Hadoop's for a configuration that came from no file."""
    name, _ = config.sources.get((ROOT, "queues"), (settings.PREFIX, None))
    if name.startswith(settings.PREFIX):
        return "xml"
    return "volcano" if name.startswith("spec.") else "yaml"


def edited(config: SchedulerConfig, edits: Iterable[Edit]) -> SchedulerConfig:
    for edit in edits:
        config = edit.apply(config)
    return config


def would_load(config: SchedulerConfig) -> bool:
    report = Report()
    validate(config, Scope(Properties(), report, config.capacity_mode, config.resource_units))
    try:
        report.raise_errors()
    except InputError:
        return False
    return True


def of_scheduler(
    setting: Setting[Any], value: Value, *, name: str = "", bound: Bound = "or more", **fields: Any
) -> Edit:
    return Edit(("",), setting, value, lambda config: evolve(config, **fields), name, bound)


def of_queue(
    queue: Queue,
    setting: Setting[Any],
    value: Value,
    change: Callable[[QueueConfig], QueueConfig],
    *,
    name: str = "",
    bound: Bound = "or more",
) -> Edit:
    """For a queue that was created on demand, the edit is to its template."""
    names, is_leaf = queue.path.split(".")[1:], queue.is_leaf

    def apply(config: SchedulerConfig) -> SchedulerConfig:
        return evolve(config, root=_changed(config.root, names, is_leaf, change))

    return Edit(_paths(queue), setting, value, apply, name, bound)


def _paths(queue: Queue) -> tuple[str, ...]:
    parent = queue.parent
    if parent is None or not (queue.dynamic or parent.is_managed):
        return (queue.path,)
    if parent.is_managed:
        return (f"{parent.path}.{settings.V1_TEMPLATE}",)
    above = ".".join(ANY_QUEUE if q.dynamic else q.name for q in reversed(parent.lineage()))
    own = settings.V2_LEAF_TEMPLATE if queue.is_leaf else settings.V2_PARENT_TEMPLATE
    return f"{above}.{own}", f"{above}.{settings.V2_TEMPLATE}"


def _changed(
    queue: QueueConfig,
    names: Sequence[str],
    is_leaf: bool,
    change: Callable[[QueueConfig], QueueConfig],
) -> QueueConfig:
    if not names:
        return change(queue)

    def below(child: QueueConfig) -> QueueConfig:
        return _changed(child, names[1:], is_leaf, change)

    creation = queue.auto_creation
    if creation is None or any(child.name == names[0] for child in queue.children):
        children = (below(child) if child.name == names[0] else child for child in queue.children)
        return evolve(queue, children=tuple(children))
    if is_leaf and len(names) == 1:
        named = {name: below(child) for name, child in creation.named_leaves.items()}
        creation = evolve(creation, leaf=below(creation.leaf), named_leaves=named)
    elif creation.parent is not None:
        named = {name: below(child) for name, child in creation.named_parents.items()}
        creation = evolve(creation, parent=below(creation.parent), named_parents=named)
    return evolve(queue, auto_creation=creation)


def _new_key(path: str, key: str, syntax: Syntax) -> str:
    if syntax == "volcano" and path:
        return f"spec.{_VOLCANO_FIELDS.get(key, key)} of {path.rpartition('.')[2]}"
    template = next((f".{each}" for each in settings.TEMPLATES if path.endswith(f".{each}")), "")
    names = path.removesuffix(template).split(".")[1:]
    queue = ".".join(f"queues.{name}" for name in names) or (path and ROOT)
    return f"{queue}{template}.{key}".removeprefix(".")


def _text(value: Value, setting: Setting[Any], syntax: Syntax) -> str:
    match value:
        case bool():
            return str(value).lower()
        case str():
            return value
        case Acl(users=users, groups=groups):
            return " ".join(",".join(sorted(names)) for names in (users, groups)).rstrip()
        case int() | float():
            return f"{value:.10g}"
    if syntax != "xml":
        pairs = (_yaml_amount(name, amount, syntax) for name, amount in value.items())
        return f"{{{', '.join(pairs)}}}"
    listed = ",".join(f"{name}={from_units(value)[name]}" for name in value)
    if setting is settings.QUEUE_ALLOCATION:
        return listed.replace(f"{MEMORY}=", "memory-mb=")
    return f"[{listed}]"


def _yaml_amount(name: str, amount: int, syntax: Syntax) -> str:
    if name == MEMORY:
        return f"{name}: {amount}Mi" if amount % 1024 else f"{name}: {amount // 1024}Gi"
    written = "cpu" if name == VCORES and syntax == "volcano" else name
    return f"{written}: {from_units({name: amount})[name]}"
