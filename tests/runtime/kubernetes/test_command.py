"""Credentials and the command's refusals. Nothing here gets as far as a connection."""

from __future__ import annotations

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from capsched import InputError
from capsched.cli import main
from capsched.runtime.kubernetes.client import credentials
from capsched.runtime.kubernetes.client.credentials import from_kubeconfig, in_cluster
from tests.runtime.kubernetes.manifests import one_queue


@pytest.fixture
def kubeconfig(write):
    def kubeconfig(user=None, **cluster):
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
            "clusters": [{"name": "k", "cluster": {"server": "https://127.0.0.1:1/", **cluster}}],
            "users": [{"name": "u", "user": user or {}}],
        }
        return Path(write("kubeconfig", json.dumps(config)))

    return kubeconfig


def eventually(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_token_file_is_read_again_before_its_token_is_refused(kubeconfig, write, monkeypatch):
    write("token", "old\n")
    access = from_kubeconfig(kubeconfig({"tokenFile": "token", "token": "stale"}))
    assert (access.server, access.authorization()) == ("https://127.0.0.1:1", "Bearer old")
    write("token", "new\n")
    monkeypatch.setattr(credentials, "REREAD", 0)
    eventually(lambda: access.authorization() == "Bearer new")


def test_a_service_account_without_its_address_is_bad_input(monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    with pytest.raises(InputError, match="the service account cannot be used"):
        in_cluster()


@pytest.mark.parametrize(
    ("script", "seconds", "said"),
    [
        ("exit(1)", 120, "neither a token nor a certificate"),
        ("import time; time.sleep(20)", 0.01, "no answer in 0.01 seconds"),
    ],
)
def test_a_plugin_that_fails_or_hangs_is_bad_input(kubeconfig, monkeypatch, script, seconds, said):
    monkeypatch.setattr(credentials, "PLUGIN_TIMEOUT", seconds)
    plugin = {"apiVersion": "v1", "command": sys.executable, "args": ["-c", script]}
    with pytest.raises(InputError, match=said):
        from_kubeconfig(kubeconfig({"exec": plugin}))


@pytest.mark.parametrize(
    ("host", "is_proxied"),
    [("far.invalid", True), ("near.invalid", False), ("127.0.0.1", False), ("[::1]", False)],
)
def test_the_environments_proxy(kubeconfig, monkeypatch, host, is_proxied):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "near.invalid")
    assert bool(from_kubeconfig(kubeconfig(server=f"https://{host}")).proxy) == is_proxied


@pytest.fixture
def run(write):
    write("queues.yaml", json.dumps(one_queue()))
    runner = CliRunner(env={"KUBERNETES_SERVICE_HOST": None})
    return lambda *arguments: runner.invoke(
        main, ["kubernetes", *arguments], catch_exceptions=False
    )


@pytest.fixture(autouse=True)
def _process_left_alone(monkeypatch):
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    monkeypatch.setattr("capsched.cli.kubernetes._start_logging", lambda _: None)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "either QUEUES or --volcano-queues"),
        (["queues.yaml", "--volcano-queues"], "either QUEUES or --volcano-queues"),
        (["queues.yaml"], "Outside a cluster, give --kubeconfig"),
        (["queues.yaml", "--listen", "8080"], "is not HOST:PORT"),
        (["queues.yaml", "--scheduler-name", "../x"], "is not a name"),
    ],
)
def test_wrong_usage(run, arguments, said):
    result = run(*arguments)
    assert (result.exit_code, said in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("user", "cluster", "said"),
    [
        ({}, {"server": "127.0.0.1"}, "does not start with https://"),
        ({}, {"server": None}, "has no server"),
        ({}, {"certificate-authority": "missing.crt"}, "missing.crt"),
        ({}, {"certificate-authority-data": "bm8="}, "cannot be used"),
        ({"as": "admin"}, {}, "as is not supported"),
    ],
)
def test_a_bad_kubeconfig(run, kubeconfig, user, cluster, said):
    result = run("queues.yaml", "--kubeconfig", str(kubeconfig(user, **cluster)))
    assert result.exit_code == 1
    assert result.stderr.startswith("kubeconfig: error: ")
    assert said in result.stderr


def test_bad_queues_at_the_start(run, kubeconfig, write):
    write("queues.yaml", "queues: {a: {capacity: 100, ordering-policy: whim}}")
    result = run("queues.yaml", "--kubeconfig", str(kubeconfig()))
    assert (result.exit_code, result.stderr.startswith("queues.yaml:1: error: ")) == (1, True)


def test_a_port_in_use(run, kubeconfig):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        result = run("queues.yaml", "--kubeconfig", str(kubeconfig()), "--listen", address)
    assert (result.exit_code, f"cannot listen on {address}" in result.stderr) == (1, True)


def test_the_other_commands_load_none_of_its_libraries():
    script = (
        "import sys, capsched.cli; capsched.cli.main(['--help'], standalone_mode=False);"
        "assert not {'aiohttp', 'kubernetes'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
