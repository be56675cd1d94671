"""What the manager is told when a replacement ends."""

from fleet.moves.tables import Move, MoveKind, MoveState

_NO_CLEAN_COMPUTER = "{name} is quarantined, and has no new computer yet: {reason}"
_NOTICES = {
    (MoveKind.MOVE, MoveState.DONE): (
        "{name} has moved to a new computer (image {version}), with its work folder. "
        "Caches, settings files and browser logins stayed behind."
    ),
    (MoveKind.MOVE, MoveState.FAILED): "{name}'s move failed, and was undone: {reason}",
    (MoveKind.MOVE, MoveState.TOO_LARGE): "{name} stays on its computer: {reason}",
    (MoveKind.RESTORE, MoveState.DONE): "{name}'s computer was restored from a snapshot.",
    (MoveKind.RESTORE, MoveState.FAILED): "{name}'s restore failed, and was undone: {reason}",
    (MoveKind.QUARANTINE, MoveState.DONE): (
        "{name} was quarantined, and has a clean computer with an empty work folder. "
        "Its memory and own skills wait for a person's review."
    ),
    (MoveKind.QUARANTINE, MoveState.FAILED): _NO_CLEAN_COMPUTER,
    (MoveKind.QUARANTINE, MoveState.CALLED_OFF): _NO_CLEAN_COMPUTER,
}


def notice_of(move: Move, name: str) -> str:
    template = _NOTICES.get((move.kind, move.state), "")
    return template.format(name=name, version=move.to_version, reason=move.reason)
