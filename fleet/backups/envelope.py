"""A backup file: a first line, a key sealed to the operator, and an encrypted tar.zst."""

import shutil
import tarfile
import tempfile
from collections.abc import Collection
from pathlib import Path

import zstandard
from nacl.signing import SigningKey, VerifyKey

from core.durable import replacing
from core.errors import Refusal
from snapshots import cipher

FIRST_LINE = b"vezoft-fleet backup 1\n"
SEALED_KEY_BYTES = 80
PIECE_BYTES = 1024 * 1024


def wrap(folder: Path, recipient: VerifyKey, target: Path) -> None:
    """`target` appears whole or not at all."""
    key = cipher.new_key()
    with tempfile.TemporaryFile(dir=folder) as packed:
        with (
            zstandard.ZstdCompressor(threads=2).stream_writer(packed, closefd=False) as stream,
            tarfile.TarFile(fileobj=stream, mode="w", copybufsize=PIECE_BYTES) as tar,
        ):
            for path in sorted(folder.iterdir()):
                tar.add(path, path.name)
        packed.seek(0)
        with replacing(target) as file:
            file.write(FIRST_LINE + cipher.seal(key, recipient))
            file.writelines(cipher.encrypt(packed.read, key))


def unwrap(backup: Path, secret: SigningKey, names: Collection[str], folder: Path) -> None:
    """Write the named files into `folder`, once the whole backup has proved intact."""
    with backup.open("rb") as file, tempfile.TemporaryFile(dir=folder) as packed:
        if file.read(len(FIRST_LINE)) != FIRST_LINE:
            raise Refusal(f"{backup} is not a backup that this release can read")
        try:
            key = cipher.unseal(file.read(SEALED_KEY_BYTES), secret)
            packed.writelines(cipher.decrypt(file.read, key))
        except cipher.DamagedCopy:
            raise Refusal(f"{backup} is damaged or cut short; try an earlier one") from None
        except Refusal:
            raise Refusal(f"the key does not open {backup}; it was made for another") from None
        packed.seek(0)
        with (
            zstandard.ZstdDecompressor().stream_reader(packed) as stream,
            tarfile.open(fileobj=stream, mode="r|", bufsize=cipher.BLOCK_BYTES) as tar,
        ):
            for entry in tar:
                if entry.name in names and entry.isfile() and (content := tar.extractfile(entry)):
                    with replacing(folder / entry.name) as copy:
                        shutil.copyfileobj(content, copy)
