"""Objects that the gateway encrypts, written and read by boto3."""

import contextlib
import random
import warnings
from collections.abc import Callable
from typing import Any

import boto3
from botocore.config import Config
from urllib3.exceptions import InsecureRequestWarning

from harness.cluster import Cluster
from harness.seaweedfs import BUCKET, OLD

_CHUNK = 8 << 20  # the gateway reads a whole object of one chunk in another way than all else
_CONTENT = random.Random(8).randbytes(_CHUNK + 5000)
_OWN_KEY = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": "0123456789abcdef" * 2}
# By key: its size, what a write says, and what a read says.
_OBJECTS = {
    f"{kind}-{size}": (size, written, read)
    for kind, written, read in (("sse-s3", {"ServerSideEncryption": "AES256"}, {}), ("sse-c", _OWN_KEY, _OWN_KEY))
    for size in (9000, len(_CONTENT))
}


def _with_client(cluster: Cluster, use: Callable[[Any], None]) -> None:
    """The tests cannot resolve the name in the gateway's certificate."""
    secret = cluster.namespace.secret(f"{cluster.name}-client")
    address = cluster.namespace.get("Service", f"{cluster.name}-s3")["spec"]["clusterIP"]
    session = boto3.session.Session(secret["access-key"], secret["secret-key"], region_name="us-east-1")
    config = Config(proxies={}, s3={"addressing_style": "path"})
    client = session.client("s3", endpoint_url=f"https://{address}:8333", verify=False, config=config)
    with contextlib.closing(client), warnings.catch_warnings(action="ignore", category=InsecureRequestWarning):
        cluster.namespace.lab.network.inside(lambda: use(client))


def put_encrypted(cluster: Cluster) -> None:
    def put(s3: Any) -> None:
        for key, (size, written, _) in _OBJECTS.items():
            s3.put_object(Bucket=BUCKET, Key=key, Body=_CONTENT[:size], **written)

    _with_client(cluster, put)


def assert_encrypted_are_served(cluster: Cluster) -> None:
    is_old = cluster.status()["version"] == OLD

    def get(s3: Any) -> None:
        for key, (size, _, read) in _OBJECTS.items():
            if is_old and read and size > _CHUNK:
                continue  # 4.09 decrypts every chunk of an SSE-C object as if it were the first
            whole = s3.get_object(Bucket=BUCKET, Key=key, **read)
            assert whole.get("SSECustomerAlgorithm" if read else "ServerSideEncryption") == "AES256", key
            is_intact = whole["Body"].read() == _CONTENT[:size]  # apart, since pytest would compare each byte
            assert is_intact, key
            for first, last in ((5, 99), (size - 5100, size - 1)):  # the second spans both chunks
                part = s3.get_object(Bucket=BUCKET, Key=key, Range=f"bytes={first}-{last}", **read)
                assert part["Body"].read() == _CONTENT[first : last + 1], (key, first)

    _with_client(cluster, get)
