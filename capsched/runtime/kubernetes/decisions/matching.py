"""Kubernetes' rules for selectors, tolerations and host ports."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Final

from capsched.runtime.kubernetes.objects import (
    LabelSelector,
    NodeSelector,
    NodeSelectorTerm,
    Port,
    Requirement,
    Taint,
    Toleration,
)

Labels = Mapping[str, str]
Values = dict[str, set[str]]  # that each of some labels may have

_INTEGER: Final = re.compile(r"[+-]?\d{1,19}", re.ASCII)
_EVERY_ADDRESS: Final = ("", "0.0.0.0")


def meets(labels: Labels, requirement: Requirement) -> bool:
    value, values = labels.get(requirement.key), requirement.values
    match requirement.operator:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" if value and all(map(_INTEGER.fullmatch, (value, *values))):
            sign = 1 if requirement.operator == "Gt" else -1
            return any(sign * int(value) > sign * int(bound) for bound in values)
    return False


def selects(selector: LabelSelector | None, labels: Labels) -> bool:
    """An empty selector selects everything, and a missing one nothing."""
    return (
        selector is not None
        and selector.match_labels.items() <= labels.items()
        and all(meets(labels, each) for each in selector.match_expressions)
    )


def selects_node(selector: NodeSelector, name: str, labels: Labels) -> bool:
    """Any one term will do, but an empty term selects nothing."""
    return any(
        (term.match_expressions or term.match_fields)
        and all(meets(labels, each) for each in term.match_expressions)
        and all(meets({"metadata.name": name}, each) for each in term.match_fields)
        for term in selector.node_selector_terms
    )


def node_selector(values: dict[str, list[str]]) -> NodeSelector:
    requirements = tuple(Requirement(key=k, operator="In", values=tuple(values[k])) for k in values)
    return NodeSelector(node_selector_terms=(NodeSelectorTerm(match_expressions=requirements),))


def as_values(selector: NodeSelector) -> Values | None:
    """One term of `In`s, or terms that each offer values of one and the same label."""
    terms = []
    for term in selector.node_selector_terms:
        values: Values | None = {}
        for each in term.match_expressions:
            if values is None or each.operator != "In":
                return None
            values = narrowed(values, {each.key: set(each.values)})
        if term.match_fields or not values:
            return None
        terms.append(values)
    labels = {label for values in terms for label in values}
    if len(labels) == 1:
        return {label: {value for each in terms for value in each[label]} for label in labels}
    return terms[0] if len(terms) == 1 else None


def narrowed(one: Values, other: Values) -> Values | None:
    """What meets both. None if nothing can, which a selector has no way to say."""
    both = one | {label: values & one.get(label, values) for label, values in other.items()}
    return both if all(both.values()) else None


def tolerates(tolerations: Iterable[Toleration], taint: Taint) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and (
            each.operator == "Exists"
            or (each.operator in ("", "Equal") and each.value == taint.value)
        )
        for each in tolerations
    )


def collide(one: Port, other: Port) -> bool:
    return (one.host_port, one.protocol) == (other.host_port, other.protocol) and (
        one.host_ip == other.host_ip
        or one.host_ip in _EVERY_ADDRESS
        or other.host_ip in _EVERY_ADDRESS
    )
