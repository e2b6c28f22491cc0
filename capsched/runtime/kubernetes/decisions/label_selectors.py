"""The part of a pod's constraints that the engine can look up in its index of labels."""

from __future__ import annotations

from attrs import evolve

from capsched.runtime.kubernetes.decisions.constraints import Constraints
from capsched.runtime.kubernetes.objects import NodeSelector

_Values = dict[str, set[str]]


def split_off_selector(constraints: Constraints) -> tuple[dict[str, list[str]], Constraints]:
    """A selector for the engine, and what is left to check node by node."""
    chosen: _Values = {}
    rest = []
    for called, selector in constraints.selectors:
        values = _as_values(selector)
        if values and (both := _narrowed(chosen, values)):
            chosen = both
        else:
            rest.append((called, selector))
    selected = {label: sorted(values) for label, values in chosen.items()}
    return selected, evolve(constraints, selectors=tuple(rest))


def _as_values(selector: NodeSelector) -> _Values | None:
    """One term of `In`s, or terms that each offer values of one and the same label."""
    terms = []
    for term in selector.node_selector_terms:
        values: _Values | None = {}
        for each in term.match_expressions:
            if values is None or each.operator != "In":
                return None
            values = _narrowed(values, {each.key: set(each.values)})
        if term.match_fields or not values:
            return None
        terms.append(values)
    labels = {label for values in terms for label in values}
    if len(labels) == 1:
        return {label: {value for each in terms for value in each[label]} for label in labels}
    return terms[0] if len(terms) == 1 else None


def _narrowed(one: _Values, other: _Values) -> _Values | None:
    """What meets both. None if nothing can, which a selector has no way to say."""
    both = one | {label: values & one.get(label, values) for label, values in other.items()}
    return both if all(both.values()) else None
