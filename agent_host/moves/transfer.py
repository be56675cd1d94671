"""Streams a work folder to or from the controller. Nothing is spooled to the machine's disk.

A Refusal ends the move; a broken connection only ends this attempt.
"""

import filecmp
import os
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from nacl.signing import VerifyKey
from pydantic import BaseModel

from core.durable import write_durably
from core.errors import Refusal
from core.link.client import Link
from core.link.moves import (
    COPY_PATH,
    MAX_ENVELOPE_CHARACTERS,
    MAX_LISTED,
    MAX_LISTED_CHARACTERS,
    LeftBehind,
    ReceiveFolder,
    SendFolder,
    Transfer,
)
from snapshots.cipher import new_key, seal, unseal
from snapshots.packing import FolderTooLarge, pack
from snapshots.restoring import restore
from snapshots.selection import Reason

SILENCE_S = 300
SKELETON = Path("/etc/skel")


class _Envelope(BaseModel):
    key: str
    declared: dict[str, str]


def send(link: Link, order: SendFolder, home: Path, declared: Path) -> Transfer:
    key = new_key()
    files = {path.name: path.read_text() for path in declared.glob("*.json")}
    letter = _Envelope(key=key.hex(), declared=files).model_dump_json().encode()
    envelope = b64encode(seal(letter, VerifyKey(bytes.fromhex(order.recipient)))).decode()
    if len(envelope) > MAX_ENVELOPE_CHARACTERS:
        raise Refusal("the employee's declared services are too large to carry; remove some")
    result = Transfer(finished=True, envelope=envelope)

    def leave_behind(path: bytes, reason: Reason) -> None:
        # What every new home starts with is no loss, and would only hide the rest of the list.
        if filecmp.cmpfiles(home, SKELETON, [os.fsdecode(path)], shallow=False)[0]:
            return
        result.left_behind_count += 1
        if len(result.left_behind) < MAX_LISTED:
            name = path.decode(errors="backslashreplace")[:MAX_LISTED_CHARACTERS]
            result.left_behind.append(LeftBehind(path=name, reason=reason))

    try:
        with (
            closing(pack(home, key, order.limit_bytes, leave_behind)) as copy,
            _exchange(link, "PUT", order.move_id, copy),
        ):
            return result
    except FolderTooLarge:
        return Transfer(finished=True, too_large=True)


def receive(link: Link, order: ReceiveFolder, home: Path, declared: Path) -> None:
    envelope = _Envelope.model_validate_json(unseal(b64decode(order.envelope), link.key))
    with _exchange(link, "GET", order.move_id) as response:

        def read(size: int) -> bytes:
            block = response.read(size)
            if len(block) < size and response.length:
                raise ConnectionResetError("the controller stopped sending the copy")
            return block

        restore(read, bytes.fromhex(envelope.key), home)
    declared.mkdir(exist_ok=True)
    for name, text in envelope.declared.items():
        write_durably(declared / Path(name).name, text)


@contextmanager
def _exchange(
    link: Link, method: str, move_id: str, body: Iterable[bytes] | None = None
) -> Iterator[HTTPResponse]:
    controller = urlsplit(link.bootstrap.controller_url).netloc
    with closing(HTTPSConnection(controller, context=link.tls, timeout=SILENCE_S)) as connection:
        connection.request(method, COPY_PATH.format(move_id=move_id), body, link.http_headers())
        response = connection.getresponse()
        if response.status == HTTPStatus.INSUFFICIENT_STORAGE:
            raise Refusal("the controller has no room for the copy; free some of its disk")
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            raise HTTPException(f"the controller answered {response.status}")
        yield response
