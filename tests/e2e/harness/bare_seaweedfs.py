"""A SeaweedFS on loopback for the mover to save or load, and boto3 as its client."""

import base64
import contextlib
import hmac
import json
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from harness import paths, seaweedfs
from harness.kube import Object
from harness.network import Network
from harness.process import Process
from harness.wait import wait_for

_SIGNING_KEYS = {"": "write", "_READ": "read"}


class BareSeaweedFS:
    """Every port asks for a token. The gateway starts on request, as Drover starts it only after a restore."""

    def __init__(self, directory: Path, version: str = seaweedfs.NEW, *flags: str) -> None:
        self._directory = directory
        self._weed = paths.from_lab(f"need_seaweedfs {version}; command -v weed")
        names = [f"{server}.port{grpc}" for server in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")]
        self._ports = {name: Network().free_port() for name in names}
        self._processes: list[Process] = []
        (directory / "data").mkdir(parents=True)
        for name in ("filer", "read"):
            (directory / name).write_text(name)
        self._start(
            *("server", "-filer", "-ip=127.0.0.1", f"-dir={directory}/data", "-volume.max=100", *flags),
            *("-master.telemetry=false", "-master.electionTimeout=1s", "-master.volumeSizeLimitMB=512"),
            *(f"-{name}={port}" for name, port in self._ports.items() if not name.startswith("s3")),
        )

    def _start(self, command: str, *flags: str) -> None:
        variables = {"AWS_ACCESS_KEY_ID": "user", "AWS_SECRET_ACCESS_KEY": "password"}
        variables |= {f"WEED_JWT_SIGNING{use}_KEY": key for use, key in _SIGNING_KEYS.items()}
        variables |= {f"WEED_JWT_FILER_SIGNING{use}_KEY": "filer" for use in _SIGNING_KEYS}
        variables["WEED_MASTER_VOLUME_GROWTH_COPY_1"] = "1"
        arguments = [self._weed, command, "-ip.bind=127.0.0.1", *flags]
        self._processes.append(Process(arguments, self._directory / f"{command}.log", variables))

    def close(self) -> None:
        for process in self._processes:
            process.kill()

    def _call(self, server: str, method: str, path: str, key: str, body: bytes = b"", **claims: str) -> tuple[int, str]:
        def encode(part: bytes) -> str:
            return base64.urlsafe_b64encode(part).decode().rstrip("=")

        signed = ".".join(encode(json.dumps(part).encode()) for part in ({"alg": "HS256", "typ": "JWT"}, claims))
        token = f"{signed}.{encode(hmac.digest(key.encode(), signed.encode(), 'sha256'))}"
        url = f"http://127.0.0.1:{self._ports[f'{server}.port']}{path}"
        try:
            return Network().request(method, url, body, {"Authorization": f"Bearer {token}"})
        except OSError as error:
            return 0, str(error)

    def filer(self, method: str, path: str, body: bytes = b"") -> tuple[int, str]:
        return self._call("filer", method, path, "filer", body)

    def chunk(self, path: str, number: int) -> str:
        return json.loads(self.filer("GET", f"{path}?metadata=true")[1])["chunks"][number]["file_id"]

    def lose_chunk(self, path: str, number: int) -> None:
        chunk = self.chunk(path, number)
        assert self._call("volume", "DELETE", f"/{chunk}", "write", fid=chunk)[0] == 202

    def lose_bucket(self, name: str) -> None:
        """Its volumes go, and its names stay."""
        assert self._call("master", "POST", f"/col/delete?collection={name}", "write")[0] == 204

    def access(self, **fields: object) -> Object:
        """The `from` or `to` of an order."""
        wait_for("the filer", lambda: self.filer("GET", "/")[0] == 200, explain=self._processes[0].tail)
        url, grpc = (f"http://127.0.0.1:{self._ports[name]}" for name in ("filer.port", "filer.port.grpc"))
        keys = {"keyFile": str(self._directory / "filer"), "volumeKeyFile": str(self._directory / "read")}
        return {"url": url, "grpc": grpc, **keys, **fields}

    def gateway(self) -> Any:
        self.access()
        filer = f"-filer=127.0.0.1:{self._ports['filer.port']}.{self._ports['filer.port.grpc']}"
        ports = [f"-port={self._ports['s3.port']}", f"-port.grpc={self._ports['s3.port.grpc']}", "-port.iceberg=0"]
        self._start("s3", filer, *ports)
        client = boto3.session.Session("user", "password", region_name="us-east-1").client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{self._ports['s3.port']}",
            config=Config(proxies={}, retries={"total_max_attempts": 1}, s3={"addressing_style": "path"}),
        )

        def answers() -> bool:
            with contextlib.suppress(BotoCoreError, ClientError):
                return bool(client.list_buckets())
            return False

        wait_for("the gateway", answers, explain=self._processes[-1].tail)
        return client
