"""The only layer that the lab adds to the image: its certificate authority and its mirrors."""

import json
import ssl
from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

_BUNDLE = "etc/ssl/certs/ca-certificates.crt"
# For the programs that bring a list of authorities of their own.
_VARIABLES = [
    f"{name}=/{_BUNDLE}" for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
]


def write_lab_layer(
    layer: Path, image: Sequence[Path], certificate: str, more_files: Mapping[str, str]
) -> None:
    def in_image(name: str) -> str:
        return next(path for below in image[::-1] if (path := below / name).exists()).read_text()

    browser = {"CACertificates": [b64encode(ssl.PEM_cert_to_DER_cert(certificate)).decode()]}
    files = {
        _BUNDLE: in_image(_BUNDLE) + certificate,
        "usr/local/share/ca-certificates/lab.crt": certificate,
        "etc/environment": in_image("etc/environment") + "\n".join(_VARIABLES) + "\n",
        "etc/systemd/system.conf.d/lab.conf": (
            f"[Manager]\nDefaultEnvironment={' '.join(_VARIABLES)}\n"
        ),
        "etc/chromium/policies/managed/lab.json": json.dumps(browser),
        **more_files,
    }
    for name, content in files.items():
        (layer / name).parent.mkdir(parents=True, exist_ok=True)
        (layer / name).write_text(content)
