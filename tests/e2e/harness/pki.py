"""Certificates from outside Drover, as cert-manager would write them."""

import subprocess
from pathlib import Path

_NEW_CERTIFICATE = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]


class Authority:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.certificate = self._make("ca", [])["tls.crt"]

    def _make(self, name: str, options: list[str], within: str = "") -> dict[str, str]:
        command = [
            *_NEW_CERTIFICATE,
            "-subj",
            f"{within}/CN={name}",
            "-keyout",
            f"{name}.key",
            "-out",
            f"{name}.crt",
            *options,
        ]
        subprocess.run(command, cwd=self._directory, check=True, capture_output=True)
        return {f"tls.{part}": (self._directory / f"{name}.{part}").read_text() for part in ("crt", "key")}

    def issue(self, name: str, usages: str, names: list[str] | None = None, within: str = "") -> dict[str, str]:
        """A TLS Secret's stringData. The arguments are in OpenSSL's words: "clientAuth", "DNS:localhost", "/O=shop"."""
        options = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=critical,CA:FALSE"]
        options += ["-addext", f"extendedKeyUsage={usages}"]
        if names:
            options += ["-addext", "subjectAltName=" + ",".join(names)]
        return {"ca.crt": self.certificate, **self._make(name, options, within)}
