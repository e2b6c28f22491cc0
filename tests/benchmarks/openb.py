"""Alibaba's GPU trace of 2023 (github.com/alibaba/clusterdata), and other mixes of its pods."""

from __future__ import annotations

import csv
import random
from pathlib import Path
from typing import NamedTuple


class Node(NamedTuple):
    cpu: int  # thousandths
    memory: int  # MiB
    gpus: int
    model: str


class Pod(NamedTuple):
    cpu: int
    memory: int
    gpus: int  # the trace counts a share of a GPU as one here
    models: tuple[str, ...] = ()


def fits(pod: Pod, room: Node) -> bool:
    return (
        pod.gpus <= room.gpus
        and pod.cpu <= room.cpu
        and pod.memory <= room.memory
        and (not pod.models or room.model in pod.models)
    )


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _pod(row: dict[str, str], with_models: bool = False) -> Pod:
    spec = row.get("gpu_spec") if with_models else None
    models = tuple(sorted(set(spec.split("|")))) if spec else ()
    return Pod(int(row["cpu_milli"]), int(row["memory_mib"]), int(row["num_gpu"]), models)


def read_nodes(path: Path, with_models: bool) -> list[Node]:
    return [
        Node(int(r["cpu_milli"]), int(r["memory_mib"]), int(r["gpu"]), r["model"] * with_models)
        for r in _rows(path)
    ]


def read_pods(path: Path, with_models: bool) -> list[Pod]:
    return [_pod(row, with_models) for row in _rows(path)]


def read_run_times(paths: list[Path]) -> dict[Pod, list[int]]:
    """By size, since the lists that the trace's authors derived have no times of their own."""
    times: dict[Pod, list[int]] = {}
    for row in (row for path in paths for row in _rows(path)):
        if row.get("scheduled_time") and row.get("deletion_time"):
            seconds = int(row["deletion_time"]) - int(row["scheduled_time"])
            times.setdefault(_pod(row), []).append(max(1, seconds))
    return times


def mixed(pods: list[Pod], shares: tuple[float, ...], dice: random.Random) -> list[Pod]:
    """With these shares of pods that have no GPU, one, and several."""
    kinds = [[pod for pod in pods if min(pod.gpus, 2) == kind] for kind in range(3)]
    return [dice.choice(kind) for kind in dice.choices(kinds, shares, k=len(pods))]


def reweighted(pods: list[Pod], dice: random.Random) -> list[Pod]:
    """With other sizes as the popular ones."""
    weights = {pod: dice.lognormvariate(0, 1.5) for pod in dict.fromkeys(pods)}
    return dice.choices(pods, [weights[pod] for pod in pods], k=len(pods))
