"""What a test works with: the server, the kubelets, and the real command under its real RBAC."""

from __future__ import annotations

import http.client
import json
import re
import signal
import sys
from collections import Counter

import yaml

from tests.kubernetes.kubelets import Kubelets, amounts, is_terminating, node_of
from tests.kubernetes.server import CONF, PATIENCE, pod_path, start, wait_until
from tests.runtime.kubernetes.manifests import VOLCANO, key_of, one_queue

USERS = ("alice", "bob", "carol")
LEASES = "/apis/coordination.k8s.io/v1/namespaces/capsched/leases"
PAST_USE = "/api/v1/namespaces/capsched/configmaps/capsched-past-use"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"

_KINDS = {  # owners before what they make
    "/apis/batch/v1": "cronjobs jobs",
    "/apis/apps/v1": "replicasets",
    "/api/v1": "pods nodes persistentvolumeclaims persistentvolumes events",
    "/apis/policy/v1": "poddisruptionbudgets",
    "/apis/storage.k8s.io/v1": "csinodes csistoragecapacities storageclasses",
    "/apis/coordination.k8s.io/v1": "leases",
    f"/apis/{VOLCANO}": "podgroups queues",
    "/apis/topology.volcano.sh/v1alpha1": "hypernodes",
    "/apis/scheduling.x-k8s.io/v1alpha1": "podgroups",
    ADMISSION: "validatingadmissionpolicybindings validatingadmissionpolicies "
    "validatingwebhookconfigurations mutatingwebhookconfigurations",
}
_MADE_BY_TESTS = [(root, plural) for root, plurals in _KINDS.items() for plural in plurals.split()]


class Scheduler:
    def __init__(self, log, *arguments):
        self._log = log
        command = [sys.executable, "-P", "-m", "capsched", "kubernetes", "--listen=127.0.0.1:0"]
        self.process = start([*command, *arguments], log)

    @property
    def log(self):
        return self._log.read_text()

    def wait_for_log(self, pattern):
        def found():
            has_ended, match = self.process.poll() is not None, re.search(pattern, self.log)
            assert match or not has_ended, self.log
            return match

        return wait_until(found, f"the log has {pattern!r}")

    def get(self, path):
        port = int(self.wait_for_log(r"at 127.0.0.1 port (\d+)\n")[1])
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        try:
            connection.request("GET", path)
            return connection.getresponse().read().decode()
        finally:
            connection.close()

    @property
    def state(self):
        return self.get("/readyz").strip()

    def wait_until_it_is(self, state):
        wait_until(lambda: self.state == state, f"the scheduler is {state}")
        return self

    def metric(self, sample):
        match = re.search(rf"^{re.escape(sample)} (\S+)$", self.get("/metrics"), re.MULTILINE)
        return match and float(match[1])

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)


class Cluster:
    def __init__(self, server, folder):
        self.server = server
        self.schedulers = []
        self.queue_file = folder / "queues.yaml"
        self.kubelets = Kubelets(server)
        self.kubelets.start()
        self._folder = folder

    def close(self):
        for scheduler in self.schedulers:
            scheduler.stop()
        self.kubelets.stop()
        self.server.call("PATCH", PAST_USE, {"data": None})
        for root, plural in _MADE_BY_TESTS:
            listed = self.server.call("GET", f"{root}/{plural}", tolerating=[404]) or {"items": []}
            for name in {each["metadata"].get("namespace") for each in listed["items"]}:
                if name != "kube-system":
                    scope = f"/namespaces/{name}" if name else ""
                    self.server.delete_all(f"{root}{scope}/{plural}")

    def write_queues(self, queues):
        """In one step, as the kubelet updates a ConfigMap."""
        draft = self._folder / "draft"
        draft.write_text(json.dumps(queues))
        draft.replace(self.queue_file)

    def start(self, *options, queues=None, lease=PATIENCE, account="capsched"):
        """The Lease is long by default, so that a busy machine changes no leader."""
        if queues is not None or not self.queue_file.exists():
            self.write_queues(queues or one_queue())
        source = [] if "--volcano-queues" in options else [self.queue_file]
        log = self._folder / f"scheduler-{len(self.schedulers)}.log"
        access = f"--kubeconfig={self.server.kubeconfig(account)}"
        self.schedulers.append(
            Scheduler(log, *source, access, f"--lease-duration={lease}", *options)
        )
        return self.schedulers[-1]

    def add(self, *manifests):
        for manifest in manifests:
            if manifest["kind"] == "Node":
                allocatable = amounts(manifest["status"]["allocatable"])
                self.kubelets.allocatable[key_of(manifest)] = allocatable
        self.server.create(*manifests)

    def add_account(self, name, keeps, *, leads=True):
        """A service account with those of capsched's cluster-wide rights that it `keeps`."""
        _, _, role, binding, lease_role, lease_binding, *_ = yaml.safe_load_all(
            (CONF / "access.yaml").read_text()
        )
        account = {"name": name, "namespace": "capsched"}
        role["rules"] = list(filter(keeps, role["rules"]))
        for manifest in (role, binding, lease_role, lease_binding):
            manifest["metadata"]["name"] = name
        for manifest in (binding, lease_binding):
            manifest["roleRef"]["name"] = manifest["subjects"][0]["name"] = name
        self.add({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}, role, binding)
        if leads:
            self.add(lease_role, lease_binding)

    def pods_of(self, job):
        """The keys of a Job's pods that have not ended and are not terminating."""
        return [
            key
            for key, each in self.kubelets.snapshot().items()
            if each["metadata"].get("labels", {}).get("job-name") == job
            and each["status"]["phase"] in ("Pending", "Running")
            and not is_terminating(each)
        ]

    def wait_for_pods_of(self, job, count):
        wait_until(lambda: len(self.pods_of(job)) == count, f"{job} has {count} pods")
        return self.pods_of(job)

    def bound(self):
        """The node of each pod that is on one and is not terminating, from the server itself."""
        pods = self.server.list("/api/v1/pods")
        live = [p for p in pods if p["status"]["phase"] in ("Pending", "Running")]
        return {key_of(p): node_of(p) for p in live if node_of(p) and not is_terminating(p)}

    def by_namespace(self):
        return Counter(key.split("/")[0] for key in self.bound())

    def wait_until_bound(self, *keys):
        wait_until(lambda: self.bound().keys() >= set(keys), f"{keys} are bound")

    def wait_until_running(self, count):
        def running():
            pods = self.kubelets.snapshot().values()
            return sum(pod["status"]["phase"] == "Running" for pod in pods) == count

        wait_until(running, f"{count} pods run")

    def condition(self, key):
        conditions = self.server.call("GET", pod_path(key))["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == "PodScheduled"), {})

    def wait_until_told(self, key, words):
        wait_until(lambda: words in self.condition(key).get("message", ""), f"{key} has {words!r}")
        return self.condition(key)

    def events(self, key, reason):
        """Found as `kubectl describe` finds them."""
        namespace, name = key.split("/")
        selector = (
            f"involvedObject.name={name},involvedObject.namespace={namespace},reason={reason}"
        )
        events = self.server.list(f"/api/v1/namespaces/{namespace}/events?fieldSelector={selector}")
        return [event["message"] for event in events]

    def wait_for_event(self, key, reason):
        return wait_until(lambda: self.events(key, reason), f"{key} has a {reason} Event")[0]

    def refuse_binding(self, key, *, even_in_rehearsal):
        # Bindings to "probe" are refused in a rehearsal too, which shows when the policy applies.
        spared = "false" if even_in_rehearsal else "request.dryRun && object.target.name != 'probe'"
        self._refuse(key, "binding", spared, {"target": {"name": "probe"}})

    def refuse_eviction(self, key):
        self._refuse(key, "eviction", "false", {"apiVersion": "policy/v1", "kind": "Eviction"})

    def _refuse(self, key, action, spared, probe):
        """By an admission policy. The pod must be there."""
        metadata = self.server.call("GET", pod_path(key))["metadata"]
        name, uid = metadata["name"], metadata["uid"]
        policy = f"refuse-{uid}"
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
        rule |= {"resources": [f"pods/{action}"], "resourceNames": [name]}
        # A policy may apply for a moment after its deletion, when another pod has that name.
        named = "metadata" if action == "binding" else "deleteOptions.preconditions"
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": policy}}
        spec = {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [
                {
                    "expression": f"object.{named}.uid != '{uid}' || ({spared})",
                    "message": "not this one",
                }
            ],
        }
        binding = {"policyName": policy, "validationActions": ["Deny"]}
        self.server.create(
            {**head, "kind": "ValidatingAdmissionPolicy", "spec": spec},
            {**head, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
        )
        path, probe = (
            f"{pod_path(key)}/{action}?dryRun=All",
            {**probe, "metadata": {"name": name, "uid": uid}},
        )
        if action == "eviction":
            probe["deleteOptions"] = {"preconditions": {"uid": uid}}
        wait_until(
            lambda: not self.server.call("POST", path, probe, tolerating=[422]), "it applies"
        )

    def allow_bindings(self):
        self.server.delete_all(f"{ADMISSION}/validatingadmissionpolicybindings")
