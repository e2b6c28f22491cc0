from capsched import Resource
from capsched.simulation import Cluster, Node

NODE = Resource({"nvidia.com/gpu": 4}, memory="64Gi", vcores=16)
CLUSTER = Cluster(tuple(Node(f"n{number}", NODE) for number in range(4)))


def jobs(workload):
    """Each job's name, submit time, number of tasks, their size and their duration."""
    return [
        (job.name, job.at, tasks.count, tasks.resource, tasks.duration)
        for job in workload.submissions
        for tasks in job.tasks
    ]


def skipped(workload):
    return {rows.reason: rows.count for rows in workload.rows.skipped}
