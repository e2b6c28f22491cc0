"""What may refuse a request that RBAC allows: admission webhooks and policies."""

from __future__ import annotations

from capsched.runtime.kubernetes.objects import Object, Part


class Rule(Part, frozen=True, kw_only=True):
    resources: tuple[str, ...] = ()


class Webhook(Part, frozen=True, kw_only=True):
    rules: tuple[Rule, ...] = ()


class ValidatingWebhooks(Object, frozen=True, kw_only=True):
    webhooks: tuple[Webhook, ...] = ()


class MutatingWebhooks(ValidatingWebhooks, frozen=True, kw_only=True):
    pass


class MatchConstraints(Part, frozen=True, kw_only=True):
    resource_rules: tuple[Rule, ...] = ()


class PolicySpec(Part, frozen=True, kw_only=True):
    match_constraints: MatchConstraints = MatchConstraints()


class AdmissionPolicy(Object, frozen=True, kw_only=True):
    spec: PolicySpec = PolicySpec()
