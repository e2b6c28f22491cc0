"""Which bindings and evictions need a dry run, for all of an order to be known to be allowed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from capsched.runtime.kubernetes.decisions.directory import Directory
from capsched.runtime.kubernetes.objects import Pod
from capsched.runtime.kubernetes.objects.admission import (
    AdmissionPolicy,
    MutatingWebhooks,
    ValidatingWebhooks,
)


def to_rehearse(
    pods: Sequence[Pod], action: Literal["binding", "eviction"], admission: Directory | None
) -> Sequence[Pod]:
    """Rights go by the namespace, so there one pod speaks for all, unless admission has a say."""
    if admission is None or admission.forbidden:
        return pods
    matching = {f"{resource}/{part}" for resource in ("pods", "*") for part in (action, "*")}
    webhooks = (*admission.every(ValidatingWebhooks), *admission.every(MutatingWebhooks))
    rules = [rule for each in webhooks for webhook in each.webhooks for rule in webhook.rules]
    for policy in admission.every(AdmissionPolicy):
        rules += policy.spec.match_constraints.resource_rules
    if any(matching.intersection(rule.resources) for rule in rules):
        return pods
    return list({pod.metadata.namespace: pod for pod in pods}.values())
