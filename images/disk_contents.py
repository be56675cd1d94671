"""What an image's tree holds, and what it must not."""

from collections import defaultdict
from email.parser import HeaderParser
from pathlib import Path

# Whatever is here would be shared by every machine made from the image.
_IDENTITIES = (
    "etc/machine-id",
    "etc/fleet/bootstrap.json",
    "etc/ssh/ssh_host_*",
    "etc/ssl/private/*",
    "etc/apt/auth.conf",
    "etc/apt/auth.conf.d/*",
    "home/*/.ssh/*",
    "root/.ssh/*",
    "var/lib/cloud/**/*",
    "var/lib/dbus/machine-id",
    "var/lib/fleet/**/*",
    "var/lib/systemd/random-seed",
    "var/lib/systemd/credential.secret",
)


def identities(root: Path) -> list[str]:
    return sorted(
        f"/{path.relative_to(root)}"
        for pattern in _IDENTITIES
        for path in root.glob(pattern)
        if not path.is_symlink() and path.is_file() and path.stat().st_size
    )


def debian_packages(root: Path) -> dict[str, str]:
    paragraphs = (root / "var/lib/dpkg/status").read_text().strip().split("\n\n")
    records = map(HeaderParser().parsestr, paragraphs)
    return {
        record["Package"]: record["Version"]
        for record in records
        if record["Status"].endswith(" installed")
    }


def python_packages(root: Path) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for pattern in ("*/releases/*/*.dist-info", "*/releases/*/*/*.dist-info"):
        for path in sorted((root / "opt/fleet").glob(pattern)):
            name, _, version = path.stem.partition("-")
            found[f"/{path.parent.relative_to(root)}"][name] = version
    return dict(found)
