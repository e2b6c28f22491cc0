"""The kinds of value that say who may do something."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Final

from capsched.config.schema import Acl, PriorityAcl
from capsched.config.values import (
    BadValue,
    Context,
    Kind,
    names,
    quoted,
    scalar,
    split_names,
    trim,
    whole_number,
)

EVERYONE: Final = Acl(everyone=True)
_ODD_SPACE: Final = re.compile(r"[^\S ]")
_PRIORITY_KEYS: Final = ("user", "group", "max_priority", "default_priority")


def _acl(users: list[str], groups: list[str]) -> Acl:
    if ["*"] in (users, groups):
        return EVERYONE
    return Acl(users=frozenset(users), groups=frozenset(groups))


def _text_acl(text: str, context: Context) -> Acl:
    """Users, then one space, then groups. A space alone is nobody."""
    users, _, groups = text.partition(" ")
    if "*" in (trim(users), trim(groups)):
        return EVERYONE
    if users.endswith(",") and split_names(users) and trim(groups):
        context.warn(f"what follows the first space names groups, not users: {quoted(groups)}")
    for name in filter(_ODD_SPACE.search, split_names(users) + split_names(groups)):
        context.warn(f"{quoted(name)} is one name: only a plain space comes before the groups")
    return Acl(users=frozenset(split_names(users)), groups=frozenset(split_names(groups)))


def _yaml_acl(value: object, context: Context) -> Acl:
    if isinstance(value, str):
        return _text_acl(value, context)
    if not isinstance(value, Mapping):
        return _acl(names(value), [])
    if not value.keys() <= {"users", "groups"}:
        raise BadValue("expected {users: [...], groups: [...]}")
    return _acl(names(value.get("users") or []), names(value.get("groups") or []))


def _priority_acl(fields: Mapping[str, object], acl: Acl) -> PriorityAcl:
    for key in fields:
        if key not in _PRIORITY_KEYS:
            raise BadValue(f"{quoted(key)} is not one of {', '.join(_PRIORITY_KEYS)}")
    if "max_priority" not in fields or not fields.keys() & {"user", "group"}:
        raise BadValue("each entry needs max_priority, and a user or a group")
    maximum = whole_number(scalar(fields["max_priority"]))
    default = whole_number(scalar(fields.get("default_priority", 0)))
    return PriorityAcl(acl, maximum, max(default, 0))


def _text_priority_acls(text: str, context: Context) -> tuple[PriorityAcl, ...]:
    """`[user=alice group=ops max_priority=5 default_priority=1][...]`."""
    acls = []
    for entry in filter(None, map(trim, re.findall(r"\[([^\]]+)", text))):
        pairs = (word.split("=") for word in entry.split(" "))
        fields = {trim(key).lower(): rest[0] for key, *rest in pairs if rest and rest[0]}
        # Hadoop goes by position: the first list is of users, whatever it is called.
        lists = [key for key in fields if key in ("user", "group")]
        if lists[:1] == ["group"]:
            context.warn(f"group={fields['group']} names users, since no user= comes before it")
        acl = _text_acl(" ".join(fields[key] for key in lists), context)
        acls.append(_priority_acl(fields, acl))
    if not acls and trim(text) not in ("", "*"):
        context.warn("is ignored: write [user=NAMES group=NAMES max_priority=N default_priority=N]")
    return tuple(acls)


def _yaml_priority_acls(value: object, context: Context) -> tuple[PriorityAcl, ...]:
    if not isinstance(value, list | tuple):
        return _text_priority_acls(scalar(value), context)
    acls = []
    for entry in value:
        if not isinstance(entry, Mapping):
            raise BadValue("expected a list of {user, group, max-priority, default-priority}")
        fields = {scalar(key).replace("-", "_"): item for key, item in entry.items()}
        acl = _acl(names(fields.get("user", [])), names(fields.get("group", [])))
        acls.append(_priority_acl(fields, acl))
    return tuple(acls)


ACL: Final = Kind(_text_acl, _yaml_acl)
PRIORITY_ACLS: Final = Kind(_text_priority_acls, _yaml_priority_acls)
