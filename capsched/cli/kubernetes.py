"""`capsched kubernetes`: schedule pods. Its libraries are an extra, and load only when it runs."""
# ruff: noqa: PLC0415

from __future__ import annotations

import gc
import logging
import os
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Final

import click

from capsched import InvalidCall
from capsched.cli.options import FILE, parsed_with, set_option
from capsched.cli.output import printable, reporting_bad_input

_LIBRARIES: Final = ("aiohttp", "kubernetes", "msgspec", "prometheus_client")
_DURING_IMPORTS: Final = {
    "SSL_CERT_FILE": os.devnull,  # or aiohttp loads it twice, for contexts that are not used here
    "PYDANTIC_DISABLE_PLUGINS": "1",  # or the entry points of all packages are read
}
_OBJECTS_BETWEEN_COLLECTIONS: Final = 400_000


class _Formatter(logging.Formatter):
    """Messages quote what any user of the cluster has written on a pod."""

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802 - logging's name
        return printable(super().formatMessage(record), sys.stderr)


def require_libraries() -> None:
    if not all(map(find_spec, _LIBRARIES)):
        raise click.ClickException("this command needs the extra capsched[kubernetes]")


@contextmanager
def _importing_quickly() -> Iterator[None]:
    """The collector would go over all modules and pods again and again during a start."""
    earlier = {name: os.environ[name] for name in _DURING_IMPORTS if name in os.environ}
    os.environ.update(_DURING_IMPORTS)
    gc.disable()
    try:
        yield
    finally:
        for name in _DURING_IMPORTS:
            del os.environ[name]
        os.environ.update(earlier)
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, 2)
        gc.enable()


def _parse_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?", text):
        raise InvalidCall(f"{text!r} is not a name of lower-case letters, digits, dots and dashes")
    return text


def _parse_address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"\[?([\w.:-]+?)\]?:([0-9]{1,5})", text, re.ASCII)
    if match is None or int(match[2]) > 65535:
        raise InvalidCall(f"{text!r} is not HOST:PORT")
    return match[1], int(match[2])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise click.ClickException(f"cannot listen on {host}:{port}: {error.strerror}") from None


def _start_logging(verbose: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("capsched").setLevel(logging.DEBUG if verbose else logging.INFO)


@click.command(short_help="Schedule pods on Kubernetes.", context_settings={"show_default": True})
@click.argument("queues", type=FILE, required=False)
@click.option(
    "--volcano-queues", is_flag=True, help="Follow Volcano's Queue objects instead of a file."
)
@set_option
@click.option("--kubeconfig", type=FILE, metavar="FILE", help="Needed outside a cluster.")
@click.option(
    "--scheduler-name",
    default="capsched",
    metavar="NAME",
    callback=parsed_with(_parse_name),
    help="Schedule the pods with this schedulerName. The Lease has this name too.",
)
@click.option(
    "--user-label",
    metavar="KEY",
    help="Let this pod label name the user. Whoever can create pods can then be any user.",
)
@click.option(
    "--gang-timeout",
    type=click.IntRange(1, 10**9),
    default=60,
    metavar="SECONDS",
    help="Evict the rest of a gang that has been short of its minimum for this long.",
)
@click.option(
    "--enqueue-pod-groups",
    is_flag=True,
    help="Mark new PodGroups Inqueue, where Volcano's scheduler no longer runs.",
)
@click.option(
    "--lease-namespace",
    default="capsched",
    metavar="NAME",
    callback=parsed_with(_parse_name),
    help="Where the Lease is.",
)
@click.option(
    "--lease-duration",
    type=click.IntRange(1, 3600),
    default=15,
    metavar="SECONDS",
    help="How long after a leader's death another takes over.",
)
@click.option(
    "--listen",
    default="127.0.0.1:10262",
    metavar="HOST:PORT",
    callback=parsed_with(_parse_address),
    help="Where to serve /metrics, /healthz and /readyz.",
)
@click.option("--dry-run", is_flag=True, help="Log the decisions, and write nothing.")
@click.option("--verbose", is_flag=True, help="Also log each binding and each retry.")
def kubernetes(
    *,
    queues: str | None,
    volcano_queues: bool,
    overrides: dict[str, str],
    kubeconfig: str | None,
    scheduler_name: str,
    user_label: str | None,
    gang_timeout: int,
    enqueue_pod_groups: bool,
    lease_namespace: str,
    lease_duration: int,
    listen: tuple[str, int],
    dry_run: bool,
    verbose: bool,
) -> None:
    """Bind the pods that have `schedulerName: capsched`, within the limits of QUEUES.

    QUEUES is a capacity-scheduler.xml, a Hadoop configuration folder, a queue YAML file or Volcano
    Queue manifests. It is read again when it changes.
    """
    if (queues is not None) == volcano_queues:
        raise click.UsageError("Give either QUEUES or --volcano-queues.")
    if kubeconfig is None and "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise click.UsageError("Outside a cluster, give --kubeconfig.")
    require_libraries()
    with _importing_quickly():
        import asyncio

        from capsched.runtime.kubernetes.client.credentials import from_kubeconfig, in_cluster
        from capsched.runtime.kubernetes.decisions.planner import Policy
        from capsched.runtime.kubernetes.service import Service
        from capsched.runtime.kubernetes.term import Settings

    _start_logging(verbose)
    settings = Settings(
        policy=Policy(
            scheduler_name=scheduler_name, user_label=user_label, gang_timeout=gang_timeout
        ),
        lease_namespace=lease_namespace,
        lease_duration=lease_duration,
        enqueue_pod_groups=enqueue_pod_groups,
        dry_run=dry_run,
        overrides=overrides,
    )
    with reporting_bad_input(as_json=False):
        credentials = in_cluster() if kubeconfig is None else from_kubeconfig(Path(kubeconfig))
        service = Service(credentials, None if queues is None else Path(queues), settings)
    with _listen(*listen) as listener:
        asyncio.run(service.run(listener))
