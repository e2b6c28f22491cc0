"""Describes what programs rely on: Python names, commands, options and JSON keys.

To record a release, run this with that release installed:

    python -P tests/surface/describe.py > tests/surface/released.json
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import json
from collections import defaultdict
from pathlib import Path

import click
from click.testing import CliRunner

import capsched
from capsched.cli import main
from capsched.simulation import Simulation, Workload

HERE = Path(__file__).parent
MODULES = ["capsched", "capsched.config", "capsched.simulation"]
# Programs only receive the other classes, so their constructors are free to change.
BUILT_BY_PROGRAMS = {
    *("CapacityScheduler", "QueueExecutor", "Resource"),
    *("Cluster", "Column", "Node", "Simulation", "Submission", "TaskGroup", "Workload"),
}
# A simulation's other members serve the commands, and the docs do not offer them.
ONLY = {"Simulation": {"application", "now", "run", "scheduler", "step", "warnings", "workload"}}
PROTOCOLS = {
    f"__{name}__"
    for name in (
        *("add", "sub", "mul", "rmul", "bool", "contains", "getitem", "iter", "len"),
        *("enter", "exit", "aenter", "aexit", "await"),
    )
}
RUNS = [
    "check queues.yaml",
    "check queues.yaml --nodes workload.yaml --previous queues.yaml",
    "check workload.yaml",
    "simulate queues.yaml workload.yaml",
    "simulate queues.yaml history.swf --nodes workload.yaml --queue *=dev",
    "simulate queues.yaml queues.yaml",
    "compare queues.yaml queues.yaml workload.yaml --set root.dev.user-limit-factor=2",
    "compare queues.yaml queues.yaml history.swf --nodes workload.yaml --queue *=dev",
    "compare queues.yaml queues.yaml queues.yaml",
    "explain queues.yaml workload.yaml",
    "explain queues.yaml queues.yaml",
]
KEYED_BY_NAME = (".queues", ".users", ".partitions", ".waiting", ".skipped")


def _default(value):
    is_plain = value is None or isinstance(value, str | int | float | tuple)
    return repr(value) if is_plain else "..."


def signature(function):
    """As written in a `def`, without types: `["a", "b=1", "*", "c=None"]`."""
    parts, kind = [], None
    for each in inspect.signature(function).parameters.values():
        if each.name == "self":
            continue
        if kind == each.POSITIONAL_ONLY != each.kind:
            parts.append("/")
        if each.kind == each.KEYWORD_ONLY and kind not in (each.KEYWORD_ONLY, each.VAR_POSITIONAL):
            parts.append("*")
        kind = each.kind
        name = {each.VAR_POSITIONAL: "*args", each.VAR_KEYWORD: "**options"}.get(kind, each.name)
        parts.append(name if each.default is each.empty else f"{name}={_default(each.default)}")
    return parts


def _examples():
    """Instances of the classes whose attributes are set only in `__init__`."""
    config = capsched.load_config({"queues": {"default": {"capacity": 100}}})
    examples = [Simulation(config, Workload(nodes=(), timeline=[]))]
    for refused in (
        lambda: capsched.load_config({}),
        lambda: capsched.CapacityScheduler(config).submit_application(user="ann", queue="nowhere"),
    ):
        try:
            refused()
        except capsched.CapschedError as error:
            examples.append(error)
    return {type(example): example for example in examples}


def _members(cls, example):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("capsched")]
    names = {name for base in ours for name in vars(base)} | set(getattr(example, "__dict__", ()))
    names = {name for name in names if name in PROTOCOLS or not name.startswith("_")}
    return sorted(names & ONLY.get(cls.__name__, names))


def python_surface():
    names, signatures, examples = {}, {}, _examples()
    for module in map(importlib.import_module, MODULES):
        names[module.__name__] = sorted(module.__all__)
        for name in sorted(module.__all__):
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isfunction(value) or name in BUILT_BY_PROGRAMS:
                signatures[path] = signature(value)
            if not inspect.isclass(value):
                continue
            names[path] = [
                f"is a {base.__name__}"
                for base in value.__mro__[1:-1]
                if base.__name__ in capsched.__all__ or not base.__module__.startswith("capsched")
            ]
            for member in _members(value, examples.get(value)):
                found = getattr(value, member, None)
                is_method = inspect.isroutine(found) and member not in PROTOCOLS
                names[path].append(f"{member}()" if is_method else member)
                if is_method:
                    signatures[f"{path}.{member}"] = signature(found)
    # Not exported, but reached through what is
    config = capsched.load_config(HERE / "queues.yaml", overrides={"preemption.policy": "reclaim"})
    names["capsched.SchedulerConfig.preemption"] = _members(type(config.preemption), None)
    names["capsched.Problem.source"] = _members(type(config.warnings[0].source), None)
    return names, signatures


def command_surface():
    """A command's arguments and options read as a signature, and the rest as names."""
    context = click.Context(main)
    commands = main.list_commands(context)
    names, signatures = {"$ capsched": commands}, {}
    for command in [main, *(main.get_command(context, name) for name in commands)]:
        path = "$ capsched" if command is main else f"$ capsched {command.name}"
        arguments, options = [], []
        for each in command.params:
            value = each.to_info_dict()["default"]
            default = "" if each.required else f"={_default(value)}"
            if isinstance(each, click.Argument):
                arguments.append(f"{len(arguments) + 1}{default and '=...'}")
                continue
            traits = ["flag" if each.is_flag else "takes a value"]
            traits += ["repeatable"] * each.multiple + list(getattr(each.type, "choices", ()))
            for spelling in [*each.opts, *each.secondary_opts]:
                options.append(spelling + ("=False" if each.is_flag and not value else default))
                names[f"{path} {spelling}"] = traits
        signatures[path] = [*arguments, "*", *sorted(options)]
    return names, signatures


def _kind(value):
    if isinstance(value, dict) and {"memory", "vcores"} <= set(value):
        return "amounts"
    kinds = {
        bool: "flag",
        int: "number",
        float: "number",
        str: "text",
        list: "list",
        dict: "object",
    }
    return kinds.get(type(value))


def _collect(keys, path, value):
    if _kind(value) == "list":
        for item in value:
            _collect(keys, f"{path}[]", item)
    elif _kind(value) == "object":
        by_name = path.endswith((*KEYED_BY_NAME, "--json.applications"))
        for key, item in value.items():
            name = "*" if by_name else key
            keys[path].add(f"{name}: {_kind(item)}" if item is not None else name)
            _collect(keys, f"{path}.{name}", item)


def json_surface():
    """Each object's keys, with their kinds where they are not null."""
    keys = defaultdict(set)
    with contextlib.chdir(HERE):
        for run in map(str.split, RUNS):
            result = CliRunner().invoke(main, [*run, "--json"], catch_exceptions=False)
            _collect(keys, f"$ capsched {run[0]} --json", json.loads(result.stdout))
    return {
        path: sorted(found - {key.partition(":")[0] for key in found if ":" in key})
        for path, found in keys.items()
    }


def surface():
    python_names, python_signatures = python_surface()
    command_names, command_signatures = command_surface()
    return {
        "names": python_names | command_names,
        "signatures": python_signatures | command_signatures,
        "json": json_surface(),
    }


def as_text(surface):
    """One line for each entry, so that a change reads well in a diff."""
    sections = [
        f'"{title}": {{\n'
        + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n}"
        for title, entries in surface.items()
    ]
    return "{" + ",\n".join(sections) + "}"


if __name__ == "__main__":
    print(as_text(surface()))
