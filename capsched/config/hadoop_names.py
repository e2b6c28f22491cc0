"""Hadoop's property names as other tools write them: with a prefix, or with the wrong one."""

from __future__ import annotations

import re
from typing import Final

from capsched.config.settings import PREFIX, SCHEDULER

SCHEDULER_CLASS: Final = "yarn.resourcemanager.scheduler.class"

# Docker, Helm, Dataproc and others put the file that a property is for in front of its name.
_FILE: Final = re.compile(
    r"(?:[\w.-]{0,99}\.)?(?:capacity[-_]?scheduler|yarn[-_]?site|resource[-_]?types)"
    r"(?:[._]xml)?[._:/](?=yarn\.)|yarn:(?=yarn\.)",
    re.IGNORECASE,
)
_VARIABLE: Final = re.compile(r"(?:YARN|CAPACITY[A-Z_]{0,20})_CONF_(yarn_\w+)")
_IN_A_VARIABLE: Final = {"___": "-", "__": "_", "_": "."}
_NAMES_THE_SCHEDULER: Final = re.compile(
    r"capacity[-_.]scheduler[._]|scheduler[-_.]capacity[._]|^mapred\.queue\.", re.IGNORECASE
)
_LONGEST_PREFIX: Final = 6  # in parts


def is_ours(name: str) -> bool:
    return name.startswith(PREFIX) or SCHEDULER.by_hadoop_name(name) is not None


def without_prefix(name: str) -> str:
    """The name that a deployment tool writes into Hadoop's file."""
    if variable := _VARIABLE.fullmatch(name):
        return re.sub("_{1,3}", lambda match: _IN_A_VARIABLE[match[0]], variable[1])
    return name[file.end() :] if (file := _FILE.match(name)) else name


def is_misprefixed(name: str) -> bool:
    """Whether a name that Hadoop does not know was meant for the scheduler."""
    parts = name.split(".", _LONGEST_PREFIX)
    endings = (".".join(parts[start:]) for start in range(len(parts)))
    found = (SCHEDULER.by_hadoop_name(PREFIX + ending) for ending in endings)
    return (
        _NAMES_THE_SCHEDULER.search(name) is not None
        or (name.find("yarn.") > 0 and is_ours(name[name.find("yarn.") :]))
        or (name.startswith("yarn.") and any(each and not each[0].extension for each in found))
    )
