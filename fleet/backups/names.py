"""File names, for the command line too, which must not load the controller to learn them."""

from datetime import datetime

SECRET_KEY_FILE = "backup.key"


def backup_name(now: datetime) -> str:
    return f"fleet-{now:%Y%m%dT%H%M%SZ}.backup"
