"""YARN's CapacityScheduler as a library, with gangs and reclaim in the same engine."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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
    from capsched.runtime.executor import Grant, Lease, QueueExecutor, Tenant
    from capsched.scheduler import CapacityScheduler
    from capsched.status import NodeStatus, QueueStatus, Reservation, UserStatus
else:
    _HOMES = {
        "config": "SchedulerConfig load_config",
        "diagnosis.explanation": "Explanation SettingChange Suggestion",
        "handles": "Application Container Event Eviction Request",
        "model.errors": "CapschedError InputError InvalidCall Problem SubmissionRejected",
        "model.reasons": "Reason",
        "model.resource": "Resource",
        "runtime.executor": "Grant Lease QueueExecutor Tenant",
        "scheduler": "CapacityScheduler",
        "status": "NodeStatus QueueStatus Reservation UserStatus",
    }

    def __getattr__(name):
        """Names load on first use, so that the command starts, and answers Ctrl-C, at once."""
        for home, names in _HOMES.items():
            if name in names.split():
                globals()[name] = value = getattr(import_module(f"{__name__}.{home}"), name)
                return value
            if name == home:
                return import_module(f"{__name__}.{home}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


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
