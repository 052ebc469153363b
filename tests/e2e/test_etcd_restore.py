"""Backups of a real etcd whose own authentication is on."""

import pytest

from harness import etcd
from harness.namespace import Namespace
from harness.store import Store

ALONE = {"member": {"replicas": 1}}


@pytest.mark.heavy
def test_backup_and_restore_under_authentication(node_tenant: Namespace):
    store = Store(node_tenant.lab)
    cluster = etcd.create(node_tenant, components=ALONE, backup=store.backup(node_tenant))
    cluster.wait("Ready")
    etcd.put(cluster, "greeting", "hello")
    etcd.enable_authentication(cluster)
    location = cluster.operate("Backup")["location"]

    # The copy has a password of its own, which the restored database does not know.
    copy = etcd.create(node_tenant, "copy", components=ALONE, restore=store.restore(node_tenant, location))
    copy.wait("Available", reason="Healthy")
    copy.wait("Ready")
    assert etcd.get(copy, "greeting") == "hello"
