"""Where the API server is and how to be known to it, as Kubernetes' own client reads that."""

from __future__ import annotations

import ipaddress
import logging
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, Final
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import yaml
from kubernetes.aio import client as aio
from kubernetes.aio.client.rest import RESTClientObject
from kubernetes.client import Configuration
from kubernetes.config import ConfigException, load_incluster_config
from kubernetes.config.kube_config import KubeConfigLoader

from capsched.config.files import read_bytes, refusal
from capsched.model.errors import Source

logger = logging.getLogger(__name__)

# Seconds
REREAD: Final = 60.0  # as client-go rereads a token file
PLUGIN_TIMEOUT: Final = 30.0
_AFTER_REFUSAL: Final = 1.0

# The library takes a document's shape on trust.
_FAULTS: Final = (ConfigException, OSError, ValueError, TypeError, LookupError, AttributeError)


class Credentials:
    """They are renewed on a thread of their own, so that a plugin that hangs holds up nothing."""

    def __init__(self, load: Callable[[Configuration], None], *, has_plugin: bool = False) -> None:
        self._load = load
        self._has_plugin = has_plugin
        self._is_refused = False
        self._renewed_at = time.monotonic()
        self._renewal = _in_background(self._fetch)
        try:
            self.settings = self._renewal.result(PLUGIN_TIMEOUT)
        except TimeoutError:
            raise OSError(f"its plugin gave no answer in {PLUGIN_TIMEOUT:g} seconds") from None
        self.transport()  # bad certificates are bad input

    def transport(self) -> RESTClientObject:
        """New connections, for one thread."""
        settings = aio.Configuration(host=self.server, proxy=self.proxy or "")
        for name in ("ssl_ca_cert", "cert_file", "key_file", "verify_ssl", "tls_server_name"):
            setattr(settings, name, getattr(self.settings, name))
        settings.disable_strict_ssl_verification = True
        settings.client_session_kwargs = {"trust_env": False}  # or it is read for each request
        # Each watch builds a client from the default, and would load the system's authorities.
        aio.Configuration.set_default(settings)
        transport = RESTClientObject(settings)
        # As in Go, an intermediate authority may be the one that is trusted.
        transport.ssl_context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return transport

    @property
    def server(self) -> str:
        return str(self.settings.host)

    @property
    def proxy(self) -> str | None:
        """`proxy-url`, or else `HTTPS_PROXY`, which client-go too leaves aside for loopback."""
        if self.settings.proxy:
            return str(self.settings.proxy)
        url = urlsplit(self.server)
        host = url.hostname or ""
        return None if _is_loopback(host) or proxy_bypass(host) else getproxies().get(url.scheme)

    def authorization(self) -> str:
        """The newest header that is known, if any."""
        pause = _AFTER_REFUSAL if self._is_refused else REREAD
        pause = pause if self._renewal.done() else max(pause, PLUGIN_TIMEOUT)
        if time.monotonic() >= self._renewed_at + pause:
            self._renewed_at = time.monotonic()
            self._renewal = _in_background(self._renew)
        return str(self.settings.api_key.get("BearerToken", "")).strip()

    def refused(self) -> None:
        self._is_refused = True

    def _renew(self) -> Configuration:
        is_refused, self._is_refused = self._is_refused, False
        try:
            if self._has_plugin and not is_refused:
                self.settings.get_api_key_with_prefix("BearerToken")  # runs it if that expires soon
            else:
                self.settings = self._fetch()
        except _FAULTS as error:
            logger.warning("cannot renew the credentials: %s", error)
        return self.settings

    def _fetch(self) -> Configuration:
        settings = Configuration(proxy="")
        self._load(settings)
        if not settings.host.startswith(("https://", "http://")):
            raise ValueError(f"the server {settings.host!r} does not start with https://")
        if self._has_plugin and not (settings.api_key or settings.cert_file):
            raise OSError("its plugin gave neither a token nor a certificate")
        return settings


def in_cluster() -> Credentials:
    """Those that Kubernetes gives to a pod. Raises `InputError`."""
    try:
        return Credentials(load_incluster_config)
    except _FAULTS as error:
        raise refusal("credentials", f"the service account cannot be used: {error}", None) from None


def from_kubeconfig(path: Path) -> Credentials:
    """Those of the file's current context. Raises `InputError`."""
    try:
        document = yaml.safe_load(read_bytes(path))
        context = _loader(document, path).current_context["context"]
        user = _named(document["users"], context["user"], "user")
        # The library would go on without these: to a default server, or with the wrong rights.
        if not _named(document["clusters"], context["cluster"], "cluster").get("server"):
            raise ValueError("its cluster has no server")
        for setting in ("as", "auth-provider"):
            if user.get(setting):
                raise ValueError(f"{setting} is not supported")
        if user.get("tokenFile"):
            user.pop("token", None)  # client-go prefers the file
        return Credentials(partial(_load, document, path), has_plugin=bool(user.get("exec")))
    except (yaml.YAMLError, *_FAULTS) as error:
        message = f"cannot be used as a kubeconfig: {error}"
        raise refusal("credentials", message, Source(str(path))) from None


def _loader(document: object, path: Path) -> Any:
    return KubeConfigLoader(document, config_base_path=str(path.absolute().parent))


def _load(document: object, path: Path, settings: Configuration) -> None:
    _loader(document, path).load_and_set(settings)


def _named(entries: list[dict[str, Any]], name: str, kind: str) -> dict[str, Any]:
    for entry in entries:
        if entry["name"] == name:
            return entry[kind] or {}
    raise ValueError(f"there is no {kind} {name!r}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _in_background(call: Callable[[], Configuration]) -> Future[Configuration]:
    """An executor's thread would keep the process from ending."""
    future: Future[Configuration] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except _FAULTS as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
