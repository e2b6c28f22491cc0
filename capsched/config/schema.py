"""The one configuration tree that every reader produces and the engine consumes.

Defaults are Hadoop's. `None` means "as the parent has it" unless the field says otherwise.
Absolute amounts are in MB, millicores and whole units.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Final, Literal

from attrs import field, frozen

from capsched.model.errors import Problem, Source

ROOT: Final = "root"
DEFAULT_PARTITION: Final = ""
ANY_PARTITION: Final = "*"

Amounts = Mapping[str, int]


@frozen
class Percent:
    value: float


@frozen
class Weight:
    value: float


Capacity = Percent | Weight | Mapping[str, int | Percent | Weight]
"""One share of all resources, or a share or an absolute amount of each."""


@frozen
class PartitionShare:
    """What a queue gets of one partition."""

    capacity: Capacity | None = None  # None: nothing of its own
    maximum: Capacity | None = None  # None, or a resource left out: as much as the parent
    maximum_am_resource_percent: float | None = None  # None: the queue's


@frozen
class Acl:
    everyone: bool = False
    users: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()

    def allows(self, user: str, groups: tuple[str, ...]) -> bool:
        return self.everyone or user in self.users or not self.groups.isdisjoint(groups)


@frozen
class PriorityAcl:
    acl: Acl
    maximum: int
    default: int


@frozen
class AutoCreation:
    """How a parent makes children on demand. A template's own name is not used."""

    version: Literal[1, 2]
    leaf: QueueConfig
    parent: QueueConfig | None = None  # version 2: the template of intermediate parents
    named_leaves: Mapping[str, QueueConfig] = field(factory=dict)  # settings for one child's name
    named_parents: Mapping[str, QueueConfig] = field(factory=dict)
    max_queues: int = 1000
    max_depth: int = 2
    fail_on_exceeding_parent_capacity: bool = False


@frozen
class QueueConfig:
    name: str
    children: tuple[QueueConfig, ...] = ()
    auto_creation: AutoCreation | None = None
    auto_removal: bool = True
    state: Literal["running", "stopped"] | None = None

    # The default partition is always a key, and so is each one with a setting on this queue.
    shares: Mapping[str, PartitionShare] = field(
        factory=lambda: {DEFAULT_PARTITION: PartitionShare()}
    )
    allow_zero_capacity_sum: bool = False  # for validation alone
    accessible_partitions: frozenset[str] | None = None
    default_partition: str | None = None
    maximum_allocation: Amounts = field(factory=dict)  # a resource left out: the parent's

    minimum_user_limit_percent: float = 100.0
    user_limit_factor: float = 1.0  # -1: up to the queue's maximum
    user_weights: Mapping[str, float] = field(factory=dict)  # added to the parent's
    maximum_am_resource_percent: float | None = 0.1  # None: no AM limits
    maximum_applications: int | None = None  # None: a share of the cluster's
    max_parallel_apps: int | None = None  # None: no limit
    maximum_application_lifetime: int | None = None  # seconds; 0: no limit
    default_application_lifetime: int | None = None

    ordering_policy: str = "fifo"  # of a leaf's active applications
    pending_ordering_policy: str = "fifo-for-pending-apps"
    size_based_weight: bool = False
    child_ordering: Literal["utilization", "priority-utilization", "fair-share"] | None = None
    usage_half_life: float = 7 * 86400.0  # seconds; under fair-share
    promote_after: float = 2 * 86400.0  # under fair-share and smallest-first
    priority: int = 0
    default_application_priority: int = 0

    submit_acl: Acl = Acl()  # an ancestor's grant counts too; readers open root's by default
    administer_acl: Acl = Acl()
    priority_acls: tuple[PriorityAcl, ...] = ()

    disable_preemption: bool | None = None
    disable_intra_queue_preemption: bool | None = None
    guarantee: Amounts = field(factory=dict)  # of the default partition; never lent
    reclaimable: bool = True
    placement: Literal["pack", "spread"] | None = None
    minimum_run_time: float | None = None  # seconds for which a container is safe from eviction

    @property
    def is_leaf(self) -> bool:
        return not self.children and self.auto_creation is None

    def walk(self, parent_path: str = "") -> Iterator[tuple[str, QueueConfig]]:
        """This queue and all below it with their paths, parents first."""
        path = f"{parent_path}.{self.name}" if parent_path else self.name
        yield path, self
        for child in self.children:
            yield from child.walk(path)


@frozen
class MappingRule:
    """One placement rule, in the form to which Hadoop reduces both of its formats."""

    subject: Literal["user", "group", "application"]
    matches: str  # a name, or "*"
    action: Literal["place", "reject", "set-default"] = "place"
    target: str = ""  # a queue path that may hold variables such as %user
    create: bool = True
    fallback: Literal["skip", "reject", "place-default"] = "skip"
    source: Source | None = field(default=None, eq=False)


@frozen
class Heartbeat:
    multiple_assignments: bool = True
    maximum_assignments: int = 100  # -1: no limit
    maximum_offswitch_assignments: int = 1


@frozen
class Locality:
    node_delay: int = 40
    rack_additional_delay: int = -1
    rack_full_reset: bool = True


@frozen
class Preemption:
    """Times are in seconds."""

    policy: Literal["proportional", "reclaim"]
    interval: float = 3.0
    grace_period: float = 15.0
    observe_only: bool = False

    # proportional
    total_preemption_per_round: float = 0.1
    max_ignored_over_capacity: float = 0.1
    natural_termination_factor: float = 0.2
    conservative_drf: bool = False
    balance_after_satisfied: bool = False
    balance_grace_period: float = 300.0
    intra_queue: bool = False
    intra_queue_minimum_threshold: float = 0.5
    intra_queue_max_allowable_limit: float = 0.2
    intra_queue_order: Literal["userlimit_first", "priority_first"] = "userlimit_first"
    intra_queue_conservative_drf: bool = True

    # reclaim
    between_users: bool = False  # a user gets back to a fair share of the queue
    by_priority: bool = False  # a higher priority displaces a lower one in its queue


@frozen
class Conventions:
    """Behaviour that has no key, and that a format's users take for granted."""

    limits_every_user: bool = True  # else not where the factor is -1 and the percent 100
    divides_applications: bool = True  # the cluster's maximum-applications, by capacity
    stays_stopped: bool = True  # through a reload that does not name the state
    stops_before_removal: bool = True
    reload_orders_by_hash: bool = True  # equally served siblings
    ranks_by_resource: bool = False  # siblings by the most that they use of any deserved amount
    preemption_policy: Literal["proportional", "reclaim"] = "proportional"  # to suggest


@frozen
class SchedulerConfig:
    """A validated configuration. Make one with `load_config`; `warnings` is its public part."""

    root: QueueConfig
    calculator: Literal["default", "dominant"] = "default"
    # legacy and vector are Hadoop's two ways to divide a parent; deserved is Volcano's.
    capacity_mode: Literal["legacy", "vector", "deserved"] = "legacy"
    resource_units: Mapping[str, str] = field(factory=dict)  # declared types beyond the two
    minimum_allocation: Amounts = field(factory=lambda: {"memory": 1024, "vcores": 1000})
    # A resource left out has no maximum.
    maximum_allocation: Amounts = field(factory=lambda: {"memory": 8192, "vcores": 4000})
    partitions: Mapping[str, bool] = field(factory=dict)  # exclusive? Unlisted ones are.

    user_limit_rule: Literal["hadoop-3", "hadoop-2"] = "hadoop-3"
    maximum_applications: int | None = 10000  # None: no limit
    queue_maximum_applications: int | None = None  # global-queue-max-application
    user_max_parallel_apps: int | None = None
    named_user_max_parallel_apps: Mapping[str, int] = field(factory=dict)
    max_application_priority: int = 0
    acls_enabled: bool = False
    admin_acl: Acl = Acl(everyone=True)

    # Paths marked STOPPED that are no longer in the tree; a reload may drop them once empty.
    retired_queues: frozenset[str] = frozenset()

    mapping_rules: tuple[MappingRule, ...] = ()
    mappings_override: bool = False
    queue_expiry: float | None = 300.0  # seconds; None: auto-created queues stay
    queue_management_interval: float | None = None  # of version 1 parents; None: not managed

    heartbeat: Heartbeat = Heartbeat()
    locality: Locality = Locality()
    reservations_continue_looking: bool = True
    backfill: bool = False  # reserved room is lent to work that is not expected to delay its holder
    placement: Literal["pack", "spread"] | None = None  # None: nodes take turns
    backfill_order: Literal["arrival", "shortest-first"] = "arrival"
    expected_run_time: Literal["estimate", "history"] = "estimate"
    conventions: Conventions = Conventions()
    rotate_ties: bool = False  # equally served siblings take turns; in Hadoop the same one wins
    preemption: Preemption | None = None

    warnings: tuple[Problem, ...] = field(default=(), eq=False)
    # (queue path or "", setting by its YAML name) -> (its name in the file, where it stands)
    sources: Mapping[tuple[str, str], tuple[str, Source]] = field(factory=dict, eq=False)
