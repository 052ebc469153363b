"""A fleet that can be cut off and told apart, and that is held to its promises after each fault."""

import contextlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from harness import etcd, writers
from harness.audit import Write
from harness.cluster import CLAIM, KIND, Cluster, has_condition
from harness.fleet import NAMESPACE, Fleet
from harness.kube import Object
from harness.lab import ControlPlane
from harness.namespace import Namespace
from harness.relay import Relay
from harness.wait import wait_for

ACCOUNTS = f"system:serviceaccounts:{NAMESPACE}"
PATIENCE = 600
SMALL = {"components": {"member": {"replicas": 1}}}


def create_clusters(namespace: Namespace, count: int, **fields: object) -> list[Cluster]:
    """Clusters of one member, named db0, db1 and so on."""

    def create(number: int) -> Cluster:
        return etcd.create(namespace, f"db{number}", **{**SMALL, **fields})

    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(create, range(count)))


def _key(resource: Object) -> tuple[str, str]:
    return resource["metadata"]["namespace"], resource["metadata"]["name"]


class Ranch:
    """Each daemon has an account of its own, and reaches the API server and the leader through relays."""

    def __init__(self, api: ControlPlane, fleet: Fleet, env: Mapping[str, str] | None = None) -> None:
        self.api = api
        self.fleet = fleet
        self.api_port = urlsplit(api.kube.server).port
        self.to_api = Relay(self.api_port)
        self.to_coordinator: dict[str, Relay] = {}
        self.wanted = {"coordinator": 2, "worker": 3}
        self.spared: set[str] = set()  # never ended, so that what they leak adds up
        self._env = env or {}
        self._identities: dict[str, str] = {}
        self._frozen: set[str] = set()
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
        binding = {"metadata": {"name": "ranch"}, "roleRef": role, "subjects": [{"kind": "Group", "name": ACCOUNTS}]}
        api.kube.create("ClusterRoleBinding", None, binding)

    def close(self) -> None:
        for relay in (self.to_api, *self.to_coordinator.values()):
            relay.close()

    # Daemons

    def add(self, role: str, identity: str | None = None) -> str:
        """Starts a daemon and returns its name, which is also its identity unless another is given."""
        name = f"{role}-{len(self._identities)}"
        self._identities[name] = identity or name
        kubeconfig = self.api.kubeconfig_for(NAMESPACE, name)
        kubeconfig.write_text(kubeconfig.read_text().replace(f":{self.api_port}", f":{self.to_api.port}"))
        flags, env = ["--identity", identity or name], {**self._env, "KUBECONFIG": str(kubeconfig)}
        if role == "worker":
            return self.fleet.start_worker(name, flags, env)
        port = self.api.network.free_port()
        self.to_coordinator[name] = relay = Relay(port)
        flags += ["--listen", f"127.0.0.1:{port}", "--advertise", f"127.0.0.1:{relay.port}"]
        return self.fleet.start_coordinator(name, flags, env)

    def refill(self) -> None:
        for role, count in self.wanted.items():
            for _ in range(count - len(self.fleet.running(role))):
                self.add(role)
        self.wait_settled()

    def mortal(self, role: str) -> list[str]:
        return [name for name in self.fleet.running(role) if name not in self.spared]

    def stop(self, name: str) -> None:
        assert self.fleet.stop(name) == 0, self.fleet.log(name)[-3000:]

    @contextlib.contextmanager
    def frozen(self, name: str) -> Iterator[None]:
        self._frozen.add(name)
        self.fleet.freeze(name)
        try:
            yield
        finally:
            self.fleet.thaw(name)

    @contextlib.contextmanager
    def cut_off(self, name: str, *relays: Relay) -> Iterator[None]:
        for relay in relays:
            relay.cut_off(self.fleet.pid(name))
        try:
            yield
        finally:
            for relay in relays:
                relay.cut_off(None)

    def lease(self) -> Object:
        lease = self.api.kube.find("Lease", NAMESPACE, "drover")
        assert lease, "there is no Lease"
        return lease

    def leader(self, but: str | None = None) -> str:
        """Waits until the Lease gives the address of a running coordinator other than `but`, and returns its name."""

        def probe() -> str | None:
            self.fleet.check()
            address = self.lease()["metadata"].get("annotations", {}).get("drover.dev/address")
            names = (name for name in self.fleet.running("coordinator") if name != but)
            return next((name for name in names if address == f"127.0.0.1:{self.to_coordinator[name].port}"), None)

        return wait_for("a leader", probe, PATIENCE)

    def wait_settled(self, without: str | None = None) -> None:
        """Waits until every shard is held, by all running workers but `without` and by no other."""

        def probe() -> bool:
            self.fleet.check()
            status = self.fleet.status()
            wanted = sorted(self._identities[name] for name in self.fleet.running("worker") if name != without)
            holders = [w for w in status["workers"] if w["shards"]]
            assert status["leader"], status
            assert not status["unownedShards"], status
            assert sorted(w["identity"] for w in holders) == wanted, status
            return True

        wait_for("the fleet to settle", probe, PATIENCE, interval=0.5)

    # Promises

    def wait_converged(self, clusters: list[Cluster]) -> None:
        """Waits until each is Ready for its present spec, with a peer Service and the annotations that it asks for."""

        def probe() -> bool:
            self.fleet.check()
            resources = {_key(resource): resource for resource in self.api.kube.list(KIND)}
            wanted = [resources[cluster.namespace.name, cluster.name] for cluster in clusters]
            late = [resource for resource in wanted if not has_condition(resource, "Ready")]
            assert not late, f"{len(late)} are not Ready, such as {_key(late[0])}: {late[0].get('status')}"
            services = self.metadata("Service")
            for resource in wanted:
                namespace, name = _key(resource)
                assert (namespace, f"{name}-member-peer") in services, f"{namespace}/{name} has no peer Service"
                have = services.get((namespace, name), {}).get("annotations", {})
                want = resource["spec"].get("service", {}).get("annotations", {})
                assert want.items() <= have.items(), f"{namespace}/{name} has {have}, not {want}"
            return True

        for sample in clusters[49::50]:  # long lists, again and again, would slow a busy server further
            sample.wait("Ready", timeout=PATIENCE)
        wait_for(f"{len(clusters)} clusters to converge", probe, PATIENCE, interval=1)

    def metadata(self, kind: str) -> dict[tuple[str, str], Object]:
        """Of every object of a kind, by namespace and name."""
        return {_key(item): item["metadata"] for item in self.api.kube.list(kind)}

    def claims(self) -> set[str]:
        """The uids of the claims that are not being deleted."""
        return {claim["uid"] for claim in self.metadata(CLAIM).values() if "deletionTimestamp" not in claim}

    def work(self, since: int = 0) -> list[Write]:
        """The workers' writes, refused ones too, apart from events."""
        return [w for w in self.api.audit.writes("drover-worker/", since) if w.resource != "events"]

    def assert_one_writer(self, writes: list[Write]) -> None:
        prefix = f"system:serviceaccount:{NAMESPACE}:"
        gains = {prefix + name: writers.gains_in(self.fleet.log(name)) for name in self._identities}
        # A request that a freeze caught on its way out does leave late. Its preconditions must then stop it.
        thawed = {prefix + name for name in self._frozen}
        judged = [w for w in writes if w.name and not (w.user in thawed and w.code == 409)]
        self._frozen.clear()
        found = writers.overlaps(judged, gains)
        assert not found, f"{len(found)} overlaps, among them:\n" + "\n".join(map(str, found[:10]))


@contextlib.contextmanager
def open_ranch(directory: Path, controllers: bool = False, env: Mapping[str, str] | None = None) -> Iterator[Ranch]:
    """A ranch on a control plane of its own, with no daemon started yet."""
    with contextlib.ExitStack() as stack:
        api = stack.enter_context(contextlib.closing(ControlPlane(directory / "api", controllers=controllers)))
        api.install_crds()
        fleet = Fleet(api, directory / "fleet")
        ranch = stack.enter_context(contextlib.closing(Ranch(api, fleet, env)))
        stack.callback(fleet.close)
        yield ranch
