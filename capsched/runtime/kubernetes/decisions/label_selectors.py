"""The part of a pod's constraints that the engine can look up in its index of labels."""

from __future__ import annotations

from attrs import evolve

from capsched.runtime.kubernetes.decisions.constraints import Constraints
from capsched.runtime.kubernetes.decisions.matching import Values, as_values, narrowed


def split_off_selector(constraints: Constraints) -> tuple[dict[str, list[str]], Constraints]:
    """A selector for the engine, and what is left to check node by node."""
    chosen: Values = {}
    rest = []
    for called, selector in constraints.selectors:
        values = as_values(selector)
        if values and (both := narrowed(chosen, values)):
            chosen = both
        else:
            rest.append((called, selector))
    selected = {label: sorted(values) for label, values in chosen.items()}
    return selected, evolve(constraints, selectors=tuple(rest))
