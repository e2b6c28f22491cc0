"""A kube-apiserver and its etcd on loopback, and an administrator's client for it."""

from __future__ import annotations

import http.client
import json
import os
import random
import secrets
import shutil
import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import yaml

CONF = Path(__file__).parents[2] / "conf" / "kubernetes"
PATIENCE = 120  # seconds; only a failure waits this long
VOLCANO_VERSION = "v1.14.1"
NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"

_PLURALS = {
    "ValidatingAdmissionPolicy": "validatingadmissionpolicies",
    "CSIStorageCapacity": "csistoragecapacities",
}
_CONTROLLERS = (
    *("job", "cronjob", "replicaset", "disruption"),
    *("persistentvolume-binder", "ephemeral-volume"),
)
_ports_given = set()


def wait_until(holds, what, seconds=PATIENCE):
    """Returns the first value of `holds` that is true."""
    began = time.monotonic()
    while not (value := holds()):
        waited = time.monotonic() - began
        assert waited < seconds, f"gave up waiting until {what}"
        time.sleep(min(0.05 + waited / 10, 0.5))  # asking takes CPU from what it waits for
    return value


def free_port():
    """Below the range of outgoing connections, one of which could take it during a restart."""
    while True:
        port = random.SystemRandom().randrange(20000, 30000)
        with socket.socket() as probe:
            if port not in _ports_given and probe.connect_ex(("127.0.0.1", port)):
                _ports_given.add(port)
                return port


def program(name):
    path = shutil.which(name, path=os.environ.get("KUBERNETES_BIN"))
    assert path, (
        f"{name} is not in KUBERNETES_BIN or on PATH; docs/kubernetes.md says how to get it"
    )
    return path


def environment():
    """Without the variables that would lead a program to any cluster but ours."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("KUBE", "ETCD"))}


def start(command, log):
    with log.open("a") as output:
        return subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=environment()
        )


def go_module(name):
    """Its folder, fetched through Go's module proxy unless it is in Go's cache."""
    command = ["go", "mod", "download", "-json", name]
    done = subprocess.run(command, capture_output=True, text=True, cwd="/", check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return Path(json.loads(done.stdout)["Dir"])


def path_of(manifest):
    """Of its collection."""
    version, kind = manifest["apiVersion"], manifest["kind"]
    namespace = manifest["metadata"].get("namespace")
    plural = _PLURALS.get(kind) or kind.lower() + ("es" if kind.endswith("s") else "s")
    root = "/api/v1" if version == "v1" else f"/apis/{version}"
    return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"


def pod_path(key):
    return "/api/v1/namespaces/{}/pods/{}".format(*key.split("/"))


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.port, self._etcd_port = free_port(), free_port()
        self.token = secrets.token_hex(16)
        self._etcd = self._api = None
        self._threads = threading.local()
        self._is_up = False  # a server that is still starting refuses some valid requests

    def __enter__(self):
        try:
            self._start_etcd()
            self.start_api()
            self.install(CONF / "access.yaml")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in filter(None, (self._api, self._etcd)):
            process.kill()
            process.wait()

    def _start_etcd(self):
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        command = ["openssl", "genrsa", "-out", self.folder / "accounts.key", "2048"]
        subprocess.run(command, check=True, capture_output=True)
        self.openssl(f"req -x509 {NEW_KEY} -subj /CN=admin/O=system:masters", "clients")
        clients, peers = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, free_port()))
        command = [
            program("etcd"),
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            "--unsafe-no-fsync",
        ]
        self._etcd = start(command, self.folder / "etcd.log")

    def openssl(self, arguments, name):
        """Makes NAME.crt and NAME.key in its folder."""
        command = f"openssl {arguments} -keyout {name}.key -out {name}.crt".split()
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    @contextmanager
    def controllers(self):
        """Kubernetes' own, as far as they need no kubelet."""
        command = [
            program("kube-controller-manager"),
            f"--kubeconfig={self.kubeconfig('admin')}",
            "--secure-port=0",
            "--leader-elect=false",
            f"--controllers={','.join(_CONTROLLERS)}",
            "--pvclaimbinder-sync-period=1s",
        ]
        process = start(command, self.folder / "kube-controller-manager.log")
        try:
            yield
        finally:
            process.kill()
            process.wait()

    def define(self, *files):
        """Install CRDs."""
        definitions = [yaml.load(file.read_text(), yaml.CSafeLoader) for file in files]
        self.create(*definitions)
        for spec in (each["spec"] for each in definitions):
            path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
            wait_until(partial(self.call, "GET", path, tolerating=[404]), f"{path} is served")

    def start_api(self):
        command = [
            program("kube-apiserver"),
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--cert-dir={self.folder}",
            f"--client-ca-file={self.folder}/clients.crt",
            f"--token-auth-file={self.folder}/tokens.csv",
            "--authorization-mode=RBAC",
            "--delete-collection-workers=8",
            f"--service-account-issuer=https://127.0.0.1:{self.port}",
            f"--service-account-key-file={self.folder}/accounts.key",
            f"--service-account-signing-key-file={self.folder}/accounts.key",
            "--service-cluster-ip-range=10.0.0.0/24",
            # These two wait for controllers that do not run here.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        ]
        self._api = start(command, self.folder / "kube-apiserver.log")
        wait_until(self._is_ready, "kube-apiserver is ready")
        self._is_up = True

    def kill_api(self):
        self._is_up = False
        self._api.kill()
        self._api.wait()

    def _is_ready(self):
        assert self._api.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-3000:]
        try:
            return self._send("GET", "/readyz", None)[0] == 200
        except (OSError, http.client.HTTPException):
            return False

    def connect(self):
        tls = ssl.create_default_context(cafile=self.folder / "apiserver.crt")
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=tls, timeout=PATIENCE)

    def _send(self, method, path, body):
        connection = vars(self._threads).pop("connection", None) or self.connect()
        patch = "json-patch+json" if isinstance(body, list) else "merge-patch+json"
        media = patch if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": f"application/{media}"}
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            answer = response.status, response.read()
        except BaseException:
            connection.close()
            raise
        self._threads.connection = connection
        return answer

    def call(self, method, path, body=None, *, tolerating=()):
        """It outlasts a restart of the server. A status that it is `tolerating` gives None."""

        def answered():
            if not self._is_up:
                return None
            try:
                status, content = self._send(method, path, body)
            except (OSError, http.client.HTTPException):
                return None
            return None if status == 429 or status >= 500 else (status, content)

        status, content = wait_until(answered, f"{method} {path} is answered")
        if status in tolerating:
            return None
        assert status < 300, f"{method} {path}: {content.decode()}"
        return json.loads(content)

    def list(self, path):
        return self.call("GET", path)["items"]

    def create(self, *manifests):
        """In order. What is there already stays as it is."""
        for manifest in manifests:
            path = f"{path_of(manifest)}?fieldValidation=Strict"
            self.call("POST", path, manifest, tolerating=[409])

    def create_many(self, manifests):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.create, manifests))

    def delete_all(self, collection):
        """Whatever finalizers they have."""

        def is_empty():
            query = "gracePeriodSeconds=0&propagationPolicy=Background"
            deleted = self.call("DELETE", f"{collection}?{query}", tolerating=[404]) or {}
            for item in deleted.get("items") or ():
                if item["metadata"].get("finalizers"):
                    path = f"{collection}/{item['metadata']['name']}"
                    self.call("PATCH", path, {"metadata": {"finalizers": None}}, tolerating=[404])
            return not deleted.get("items")

        wait_until(is_empty, f"{collection} is empty")

    def install(self, file):
        self.create(*yaml.safe_load_all(file.read_text()))

    def token_of(self, account):
        """Of a service account in the namespace capsched, or the administrator's."""
        if account == "admin":
            return self.token
        path = f"/api/v1/namespaces/capsched/serviceaccounts/{account}/token"
        return self.call("POST", path, {"spec": {}})["status"]["token"]

    def kubeconfig(self, account="capsched", user=None, cluster=None):
        cluster = {
            "server": f"https://127.0.0.1:{self.port}",
            "certificate-authority": "apiserver.crt",
            **(cluster or {}),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": account}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": account, "user": user or {"token": self.token_of(account)}}],
        }
        file = self.folder / f"{account}-{secrets.token_hex(4)}.kubeconfig"
        file.write_text(yaml.safe_dump(config))
        return file
