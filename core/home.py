"""Where an operator's contexts and lab live."""

import os
from pathlib import Path

from platformdirs import user_state_path


def fleet_home() -> Path:
    return Path(os.environ.get("FLEET_HOME") or user_state_path("fleet")).expanduser().resolve()
