"""The ways of a kubeconfig, tried on the real server."""

from __future__ import annotations

import asyncio
import base64
import ssl
import sys
from contextlib import suppress

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from capsched.runtime.kubernetes.client import credentials as credentials_module
from capsched.runtime.kubernetes.client.api import ApiError, connect, persist
from capsched.runtime.kubernetes.client.credentials import from_kubeconfig
from capsched.runtime.kubernetes.client.watch import list_all
from capsched.runtime.kubernetes.objects import Namespace
from tests.kubernetes.server import NEW_KEY, PATIENCE, wait_until

PLUGIN = """
import json, os, sys
question = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
assert question["spec"]["cluster"]["server"].startswith("https://127.0.0.1")
status = {field: open(file).read() for field, file in zip(sys.argv[1::2], sys.argv[2::2])}
print(json.dumps(question | {"status": status}))
"""
HANGING = """
import json, os, pathlib, sys, time
token, calls = sys.argv[1], pathlib.Path(sys.argv[2])
if calls.exists():
    calls.write_text("hanging")
    for _ in range(1200):
        time.sleep(0.1 * calls.exists())
else:
    calls.write_text("answered")
status = {"token": token, "expirationTimestamp": "2020-01-01T00:00:00Z"}
print(json.dumps(json.loads(os.environ["KUBERNETES_EXEC_INFO"]) | {"status": status}))
"""


async def namespaces(credentials, attempts=1):
    async with asyncio.timeout(PATIENCE), connect(credentials) as api:
        items, _ = await persist(lambda: list_all(api, "/api/v1/namespaces", Namespace), attempts)
        return [each.key for each in items]


def gets_in(kubeconfig):
    return "alice" in asyncio.run(namespaces(from_kubeconfig(kubeconfig)))


def test_a_client_certificate_inline_or_in_a_file(server):
    inline = base64.b64encode((server.folder / "clients.crt").read_bytes()).decode()
    user = {"client-certificate-data": inline, "client-key": "clients.key"}
    assert gets_in(server.kubeconfig(user=user))


@pytest.mark.parametrize(
    "answer", ["token plugin.token", "clientCertificateData clients.crt clientKeyData clients.key"]
)
def test_a_plugin_that_asks_about_the_cluster(server, answer):
    (server.folder / "plugin.token").write_text(server.token)
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "provideClusterInfo": True}
    plugin |= {"command": sys.executable, "args": ["-c", PLUGIN, *answer.split()]}
    assert gets_in(server.kubeconfig(user={"exec": plugin}))


def test_a_plugin_that_hangs_at_a_renewal_holds_up_no_request(server, tmp_path, monkeypatch):
    calls = tmp_path / "calls"
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}
    plugin["args"] = ["-c", HANGING, server.token, str(calls)]
    credentials = from_kubeconfig(server.kubeconfig(user={"exec": plugin}))
    monkeypatch.setattr(credentials_module, "REREAD", 0)
    assert "alice" in asyncio.run(namespaces(credentials))
    wait_until(lambda: calls.read_text() == "hanging", "the plugin hangs")
    assert "alice" in asyncio.run(namespaces(credentials))
    calls.unlink()  # which ends it


def test_a_token_that_is_turned_down_is_read_again(server):
    file = server.folder / "rotating.token"
    file.write_text("expired\n")
    credentials = from_kubeconfig(server.kubeconfig(user={"tokenFile": file.name}))
    with pytest.raises(ApiError, match="Unauthorized"):
        asyncio.run(namespaces(credentials))
    file.write_text(server.token_of("capsched") + "\n")
    assert "alice" in asyncio.run(namespaces(credentials, attempts=None))


def test_an_authority_file_with_a_comment_that_is_not_ascii(server):
    text = "# Zertifikat für den Cluster\n" + (server.folder / "apiserver.crt").read_text()
    (server.folder / "commented.crt").write_text(text, encoding="utf-8")
    assert gets_in(server.kubeconfig(cluster={"certificate-authority": "commented.crt"}))


def test_a_server_that_the_authority_did_not_sign_is_refused(server):
    with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
        gets_in(server.kubeconfig(cluster={"certificate-authority": "clients.crt"}))


def test_a_chain_without_its_root_is_enough(server):
    own, end, root = (server.folder / "apiserver.crt").read_text().partition("END CERTIFICATE-----")
    assert "BEGIN CERTIFICATE" in root
    (server.folder / "rootless.crt").write_text(f"{own}{end}\n")
    assert gets_in(server.kubeconfig(cluster={"certificate-authority": "rootless.crt"}))


def test_an_intermediate_authority_is_enough(server):
    """Here a stand-in serves, as the real server's chain has no intermediate."""
    new = f"req -x509 {NEW_KEY} -subj"
    server.openssl(f"{new} /CN=top", "top")
    server.openssl(f"{new} /CN=middle -CA top.crt -CAkey top.key", "middle")
    names = "-addext subjectAltName=IP:127.0.0.1"
    server.openssl(f"{new} /CN=leaf -CA middle.crt -CAkey middle.key {names}", "leaf")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(server.folder / "leaf.crt", server.folder / "leaf.key")

    async def answer(_request):
        items = [{"metadata": {"name": "alice"}}]
        return web.json_response({"metadata": {"resourceVersion": "1"}, "items": items})

    async def ask():
        stand_in = RawTestServer(answer, host="127.0.0.1")
        await stand_in.start_server(ssl=tls)
        async with stand_in:
            cluster = {"server": str(stand_in.make_url("")), "certificate-authority": "middle.crt"}
            return await namespaces(from_kubeconfig(server.kubeconfig(cluster=cluster)))

    assert asyncio.run(ask()) == ["alice"]


@pytest.mark.parametrize("named_in", ["kubeconfig", "environment"])
def test_a_proxy(server, monkeypatch, named_in):
    tunnels = []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        tunnels.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        from_server, to_server = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, to_server), copy(from_server, writer))

    async def ask():
        proxy = await asyncio.start_server(tunnel, "127.0.0.1", 0)
        url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        cluster = {"tls-server-name": "kubernetes"}
        if named_in == "kubeconfig":
            cluster["proxy-url"] = url
        else:
            for name in ("https_proxy", "no_proxy", "NO_PROXY"):
                monkeypatch.delenv(name, raising=False)
            monkeypatch.setenv("HTTPS_PROXY", url)
            monkeypatch.setattr(credentials_module, "_is_loopback", lambda _: False)
        try:
            return await namespaces(from_kubeconfig(server.kubeconfig(cluster=cluster)))
        finally:
            proxy.close()

    assert "alice" in asyncio.run(ask())
    assert tunnels == [f"127.0.0.1:{server.port}"]
