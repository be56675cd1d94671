"""Tells a controller that is away from a release that cannot reach it."""

import json
from pathlib import Path

PROBE_TIMEOUT_S = 3


def controller_answers(bootstrap_file: Path) -> bool:
    # Imported here: the launcher runs for ever, and seldom comes this way.
    import ssl

    from updater.download import Unavailable, download

    try:
        bootstrap = json.loads(bootstrap_file.read_bytes())
        tls = ssl.create_default_context(cadata=bootstrap["controller_ca"])
        next(download(f"{bootstrap['controller_url']}/healthz", tls, {}, PROBE_TIMEOUT_S), None)
    except (OSError, Unavailable):
        return False
    return True
