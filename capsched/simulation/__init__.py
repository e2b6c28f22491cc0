"""Replays a workload on the real scheduler, with a simulated clock."""

from capsched.simulation.loop import Simulation
from capsched.simulation.readers import Cluster, load_nodes, load_workload
from capsched.simulation.readers.columns import Column
from capsched.simulation.results import result
from capsched.simulation.series import TimeSeries
from capsched.simulation.usage import Usage
from capsched.simulation.workload import Node, Submission, TaskGroup, Workload

__all__ = [
    "Cluster",
    "Column",
    "Node",
    "Simulation",
    "Submission",
    "TaskGroup",
    "TimeSeries",
    "Usage",
    "Workload",
    "load_nodes",
    "load_workload",
    "result",
]
