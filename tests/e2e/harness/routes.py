"""All that SeaweedFS and etcd can be asked.

The RPCs are read from the programs themselves. The HTTP routes are listed from the sources of SeaweedFS 4.09 to 4.44
and etcd 3.6.
"""

import functools
import re
from dataclasses import dataclass, field
from pathlib import Path

_METHODS = ("GET", "HEAD", "PUT", "POST", "DELETE")


@dataclass(frozen=True)
class Route:
    method: str  # or "RPC"
    path: str
    headers: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.method} {self.path} {self.headers or ''}".strip()


def _each(methods: tuple[str, ...], paths: str) -> list[Route]:
    return [Route(method, path) for path in paths.split() for method in methods]


@functools.cache
def _handlers(program: Path) -> dict[str, list[Route]]:
    """By Go package. A program keeps its functions' names, and gRPC's generator makes one for each method."""
    code = program.read_bytes()
    found: dict[tuple[bytes, bytes], set[bytes]] = {}
    for end in re.finditer(rb"_Handler\0", code):
        if name := re.search(rb"/(\w+)\._([A-Z][A-Za-z0-9]*)_(\w+)$", code[end.start() - 200 : end.start()]):
            found.setdefault((name[1], name[2]), set()).add(name[3])
    routes: dict[str, list[Route]] = {}
    for (package, service), methods in found.items():
        on_wire = _PROTO_PACKAGES.get(package.decode(), package.decode())
        paths = [f"/{on_wire}.{service.decode()}/{method.decode()}" for method in sorted(methods)]
        routes.setdefault(package.decode(), []).extend(Route("RPC", path) for path in paths)
    return routes


_PROTO_PACKAGES = {
    "s3_pb": "messaging_pb",
    "grpc_health_v1": "grpc.health.v1",
    "grpc_reflection_v1alpha": "grpc.reflection.v1alpha",
}


def _rpcs(program: Path, *packages: str) -> list[Route]:
    return [route for package in packages for route in _handlers(program)[package]]


# Go's default handlers, which SeaweedFS serves beside its metrics.
PROFILER = _each(
    ("GET",),
    """/debug/pprof/ /debug/pprof/cmdline /debug/pprof/symbol /debug/pprof/heap?debug=1 /debug/pprof/allocs?debug=1
    /debug/pprof/goroutine?debug=2 /debug/pprof/threadcreate?debug=1 /debug/pprof/block?debug=1
    /debug/pprof/mutex?debug=1 /debug/vars /debug/requests /debug/events""",
)
PICTURES = ("/favicon.ico", "/seaweedfsstatic/seaweed50x50.png")  # built into the program
_COMMON = [*_each(("GET", "OPTIONS"), "/ /metrics /healthz /readyz"), *PROFILER]

_S3_SUBRESOURCES = """accelerate acl analytics attributes cors delete encryption intelligent-tiering inventory
    legal-hold lifecycle list-type=2 location logging metrics notification object-lock ownershipControls policy
    policyStatus publicAccessBlock renameObject replication requestPayment retention tagging uploadId=1
    partNumber=1&uploadId=1 uploads versioning versions website"""
_S3_ACTIONS = """AssumeRole AssumeRoleWithWebIdentity AssumeRoleWithLDAPIdentity GetCallerIdentity GetFederationToken
    ListUsers CreateUser CreateAccessKey"""


def _s3(bucket: str, key: str) -> list[Route]:
    queries = ["", *(f"?{name}" for name in _S3_SUBRESOURCES.split())]
    arn = "arn:aws:s3tables:us-east-1:000000000000:bucket/tables"
    tables = f"""/buckets /buckets/{arn} /buckets/{arn}/policy /get-table?tableBucketARN={arn}&namespace=n&name=t
        /namespaces/{arn} /namespaces/{arn}/n /tables/{arn} /tables/{arn}/n /tables/{arn}/n/t /tables/{arn}/n/t/policy
        /tag/{arn}"""
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    copy = {"X-Amz-Copy-Source": f"/{bucket}/{key}"}
    return [
        *_each(("GET",), "/status"),
        *_each(("OPTIONS",), f"/{bucket} /{bucket}/{key}"),
        *_each(_METHODS, " ".join(f"/{bucket}{path}{query}" for path in ("", f"/{key}") for query in queries)),
        *_each(_METHODS, f"/another {tables}"),
        *(Route("POST", f"/?Action={action}&Version=2011-06-15", form) for action in _S3_ACTIONS.split()),
        Route("PUT", f"/{bucket}/copy", copy),
        Route("PUT", f"/{bucket}/copy?partNumber=1&uploadId=1", copy),
        Route("POST", f"/{bucket}", {"Content-Type": "multipart/form-data; boundary=x"}),
        Route("POST", "/", {"X-Amz-Target": "S3Tables.ListTableBuckets"}),
    ]


def seaweedfs(weed: Path, bucket: str, key: str, file_id: str) -> dict[str, list[Route]]:
    """By role. They aim at an object that exists, whose content has that file id; what destroys comes last."""
    volume, file = file_id.split(",")[0], f"/buckets/{bucket}/{key}"
    pages = _each(("GET",), " ".join(["/ui/index.html", *PICTURES]))
    master = f"""/cluster/status /cluster/healthz /raft/stats /dir/status /dir/assign /dir/lookup?volumeId={volume}
        /dir/lookup?fileId={file_id} /vol/status /collection/info?collection={bucket} /{file_id} /submit /vol/grow
        /vol/vacuum /col/delete?collection={bucket}"""
    upload = {"Tus-Resumable": "1.0.0", "Upload-Length": "0"}
    own = {
        "s3": [*_s3(bucket, key), *_rpcs(weed, "s3_pb")],
        "volume": [*pages, *_each(_METHODS, f"/status /{file_id}"), *_rpcs(weed, "volume_server_pb")],
        "filer": [
            *pages,
            *_each(_METHODS, f"/buckets/ /?proxyChunkId={file_id} {file} {file}?tagging /moved?mv.from={file}"),
            *(Route(method, f"/.tus{file}", upload) for method in ("OPTIONS", "POST", "HEAD", "PATCH", "DELETE")),
            *_rpcs(weed, "filer_pb", "iam_pb"),
        ],
        "master": [*pages, *_each(("GET", "POST"), master), *_rpcs(weed, "master_pb", "protobuf")],
    }
    return {role: [*_COMMON, *_rpcs(weed, "grpc_reflection_v1alpha"), *routes] for role, routes in own.items()}


_GATEWAY = {
    "auth": """authenticate disable enable status role/add role/delete role/get role/grant role/list role/revoke
        user/add user/changepw user/delete user/get user/grant user/list user/revoke""",
    "cluster/member": "add list promote remove update",
    "election": "campaign leader observe proclaim resign",
    "kv": "compaction deleterange put range txn lease/leases lease/revoke lease/timetolive",
    "lease": "grant keepalive leases revoke timetolive",
    "lock": "lock unlock",
    "maintenance": "alarm defragment downgrade hash hashkv snapshot status transfer-leadership",
}


def etcd(program: Path) -> dict[str, list[Route]]:
    """By role."""
    gateway = [Route("POST", f"/v3/{group}/{name}") for group, names in _GATEWAY.items() for name in names.split()]
    others = """/v3/watch /version /health /livez /v2/keys /v2/members /members /members/hashkv /members/promote/1
        /downgrade/enabled /leases /leases/internal /raft /raft/probing /raft/snapshot /raft/stream/message/1"""
    rpcs = _rpcs(program, "etcdserverpb", "v3electionpb", "v3lockpb", "grpc_health_v1")
    return {"member": [*_COMMON, *gateway, *_each(("GET", "POST"), others), *rpcs]}
