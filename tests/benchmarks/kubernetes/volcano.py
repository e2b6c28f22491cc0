"""Volcano's own programs, built from its Go module, with settings that are fair to it."""

from __future__ import annotations

import os
import shutil
import stat
import subprocess

import yaml

from tests.kubernetes.server import VOLCANO_VERSION, go_module


def source():
    return go_module(f"volcano.sh/volcano@{VOLCANO_VERSION}")


def build(folder, name):
    """Unless it is in that folder already. The first takes about a quarter of an hour of CPU."""
    target, tree = folder.absolute() / f"vc-{name}", folder / "source"
    if not target.exists():
        if not tree.exists():
            shutil.copytree(source(), tree, copy_function=shutil.copyfile)
            for each in (tree, *tree.rglob("*")):
                each.chmod(each.stat().st_mode | stat.S_IWUSR)
        # The module lacks the folder that its go.mod takes the APIs from.
        edit = f"mod edit -replace volcano.sh/apis=volcano.sh/apis@{VOLCANO_VERSION}".split()
        for arguments in (edit, ["build", "-mod=mod", "-o", target, f"./cmd/{name}"]):
            environment = os.environ | {"CGO_ENABLED": "0"}
            subprocess.run(["go", *arguments], cwd=tree, env=environment, check=True)
    return target


def install_definitions(server):
    bases = source() / "config/crd/volcano/bases"
    groups = ("scheduling", "topology", "nodeinfo", "shard")
    server.define(*(file for group in groups for file in sorted(bases.glob(f"{group}.*"))))


def scheduler(server, program, *, is_tuned, is_tree):
    """Tuned, it has no enqueue gate to stall at, and ten cycles a second instead of one."""
    capacity = {"name": "capacity", "enableHierarchy": is_tree, "enableJobEnqueued": not is_tuned}
    first = [{"name": name} for name in ("priority", "gang", "conformance", "sla")]
    second = [{"name": "drf"}, {"name": "predicates"}, capacity]
    second += [{"name": "nodeorder"}, {"name": "binpack"}]
    settings = {
        "actions": "enqueue, allocate, reclaim, backfill",
        "tiers": [{"plugins": first}, {"plugins": second}],
    }
    file = server.folder / "volcano" / "scheduler.yaml"  # any write in its folder reloads it
    file.parent.mkdir(exist_ok=True)
    file.write_text(yaml.safe_dump(settings))
    return [
        *("env", f"DEBUG_SOCKET_DIR={server.folder}", program),
        f"--kubeconfig={server.kubeconfig('admin')}",
        "--scheduler-name=capsched",
        f"--scheduler-conf={file}",
        f"--schedule-period={'100ms' if is_tuned else '1s'}",
        "--leader-elect=false",
        "--cache-dumper=false",
        "--kube-api-qps=5000",
        "--kube-api-burst=5000",
    ]
