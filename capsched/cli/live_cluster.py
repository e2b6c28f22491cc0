"""`explain --kubeconfig`. Kubernetes' libraries are an extra, and load only when it is given."""
# ruff: noqa: PLC0415

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import yaml
from attrs import frozen

from capsched import load_config
from capsched.cli.kubernetes import require_libraries
from capsched.cli.options import FILE
from capsched.cli.saving import OUTPUT, check_outputs, save

if TYPE_CHECKING:
    from capsched.runtime.kubernetes.inspection import Inspection


@frozen
class LiveCluster:
    kubeconfig: str
    scheduler_names: tuple[str, ...]
    user_label: str | None
    workload: Path | None

    def inspect(self, queues: str | None, overrides: Mapping[str, str]) -> Inspection:
        """It also saves the workload, if that was asked for."""
        require_libraries()
        check_outputs([self.workload], [self.kubeconfig, queues])
        config = None if queues is None else load_config(queues, overrides=overrides)

        from capsched.runtime.kubernetes.client.credentials import from_kubeconfig
        from capsched.runtime.kubernetes.decisions.planner import Policy
        from capsched.runtime.kubernetes.inspection import Inspection

        name, *others = self.scheduler_names or ("capsched", "volcano")
        policy = Policy(scheduler_name=name, also_named=tuple(others), user_label=self.user_label)
        inspection = Inspection(from_kubeconfig(Path(self.kubeconfig)), policy, config, overrides)
        if self.workload is not None:
            text = yaml.safe_dump(inspection.workload(), sort_keys=False, default_flow_style=None)
            save({self.workload: text})
        return inspection


def cluster_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command one argument, `cluster`, which is None without `--kubeconfig`."""

    @click.option("--kubeconfig", type=FILE, metavar="FILE", help="Read a Kubernetes cluster.")
    @click.option(
        "--scheduler-name",
        multiple=True,
        metavar="NAME",
        help="Whose pods to explain there; by default capsched's and volcano's. Repeatable.",
    )
    @click.option("--user-label", metavar="KEY", help="The pod label that names the user.")
    @click.option(
        "--save-workload",
        type=OUTPUT,
        metavar="FILE.yaml",
        help="Write that cluster's nodes and pods as a workload.",
    )
    @wraps(command)
    def with_cluster(
        *,
        kubeconfig: str | None,
        scheduler_name: tuple[str, ...],
        user_label: str | None,
        save_workload: Path | None,
        **others: Any,
    ) -> None:
        if kubeconfig is None and (scheduler_name or user_label or save_workload):
            message = "--scheduler-name, --user-label and --save-workload need --kubeconfig"
            raise click.UsageError(message)
        cluster = kubeconfig and LiveCluster(kubeconfig, scheduler_name, user_label, save_workload)
        command(cluster=cluster or None, **others)

    return with_cluster
