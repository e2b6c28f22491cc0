"""Small tasks that, if they are spread, leave no node whole for a large one."""

import json


def dented(write, gpu="gpu"):
    """The arguments of `compare`. Spread, the large task waits from 10 minutes to an hour."""
    queues = {
        "resource-calculator": "dominant",
        "minimum-allocation": {"memory": 0, "vcores": 0},
        "placement": "spread",
        "queues": {"default": {"capacity": 100}},
    }
    small = {"count": 8, "resources": {gpu: 1}, "duration": "1h"}
    large = {"resources": {gpu: 8}, "duration": "40m"}
    work = {
        "nodes": [{"name": "n", "count": 2, "resources": {"cpu": 8, "memory": "8Gi", gpu: 8}}],
        "applications": [
            {"name": "small", "tasks": [small]},
            {"name": "large", "submit": "10m", "tasks": [large]},
        ],
    }
    file = write("spread.json", json.dumps(queues))
    return file, file, write("dented.json", json.dumps(work))
