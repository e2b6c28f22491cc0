"""YARN's CapacityScheduler as a library, with gangs and reclaim in the same engine."""

from typing import TYPE_CHECKING

from capsched.config import load_config
from capsched.config.schema import SchedulerConfig
from capsched.diagnosis.explanation import Explanation, SettingChange, Suggestion
from capsched.handles import Application, Container, Event, Eviction, Request
from capsched.model.errors import (
    CapschedError,
    InputError,
    InvalidCall,
    Problem,
    SubmissionRejected,
)
from capsched.model.reasons import Reason
from capsched.model.resource import Resource
from capsched.scheduler import CapacityScheduler
from capsched.status import NodeStatus, QueueStatus, Reservation, UserStatus

if TYPE_CHECKING:
    from capsched.runtime.executor import Grant, Lease, QueueExecutor, Tenant
else:

    def __getattr__(name):
        """The executor is loaded on first use, because it brings asyncio and multiprocessing."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from capsched.runtime import executor  # noqa: PLC0415

        return getattr(executor, name)


__all__ = [
    "Application",
    "CapacityScheduler",
    "CapschedError",
    "Container",
    "Event",
    "Eviction",
    "Explanation",
    "Grant",
    "InputError",
    "InvalidCall",
    "Lease",
    "NodeStatus",
    "Problem",
    "QueueExecutor",
    "QueueStatus",
    "Reason",
    "Request",
    "Reservation",
    "Resource",
    "SchedulerConfig",
    "SettingChange",
    "SubmissionRejected",
    "Suggestion",
    "Tenant",
    "UserStatus",
    "load_config",
]
