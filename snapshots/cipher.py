"""The encryption of a copy: libsodium's secretstream, in blocks of one size.

Each copy has a key of its own, sealed to the identity of the computer that will receive it. The
controller passes on the sealed key and stores the blocks, and can read neither. An altered,
reordered, lengthened or cut-off copy fails to decrypt.
"""

from collections.abc import Callable, Iterator

from nacl import bindings
from nacl.exceptions import CryptoError
from nacl.public import SealedBox
from nacl.signing import SigningKey, VerifyKey

from core.errors import Refusal

BLOCK_BYTES = 128 * 1024
_SEALED_BLOCK_BYTES = BLOCK_BYTES + bindings.crypto_secretstream_xchacha20poly1305_ABYTES
_MORE = bindings.crypto_secretstream_xchacha20poly1305_TAG_MESSAGE
_FINAL = bindings.crypto_secretstream_xchacha20poly1305_TAG_FINAL

# Returns as many bytes as it is asked for, and fewer only at the end.
Read = Callable[[int], bytes]


class DamagedCopy(Refusal):
    def __init__(self) -> None:
        super().__init__("the copy of the work folder was altered or cut off on its way")


def new_key() -> bytes:
    return bindings.crypto_secretstream_xchacha20poly1305_keygen()


def seal(secret: bytes, recipient: VerifyKey) -> bytes:
    return SealedBox(recipient.to_curve25519_public_key()).encrypt(secret)


def unseal(sealed: bytes, identity: SigningKey) -> bytes:
    try:
        return SealedBox(identity.to_curve25519_private_key()).decrypt(sealed)
    except CryptoError as error:
        raise Refusal("the copy of the work folder was made for another computer") from error


def encrypt(read: Read, key: bytes) -> Iterator[bytes]:
    state = bindings.crypto_secretstream_xchacha20poly1305_state()
    yield bindings.crypto_secretstream_xchacha20poly1305_init_push(state, key)
    tag = _MORE
    while tag != _FINAL:
        block = read(BLOCK_BYTES)
        tag = _MORE if len(block) == BLOCK_BYTES else _FINAL
        yield bindings.crypto_secretstream_xchacha20poly1305_push(state, block, tag=tag)


def decrypt(read: Read, key: bytes) -> Iterator[bytes]:
    state = bindings.crypto_secretstream_xchacha20poly1305_state()
    try:
        header = read(bindings.crypto_secretstream_xchacha20poly1305_HEADERBYTES)
        bindings.crypto_secretstream_xchacha20poly1305_init_pull(state, header, key)
        tag = _MORE
        while tag != _FINAL:
            # The final block is the only short one, so anything appended to it spoils it.
            block, tag = bindings.crypto_secretstream_xchacha20poly1305_pull(
                state, read(_SEALED_BLOCK_BYTES)
            )
            yield block
    except CryptoError as error:
        raise DamagedCopy from error
