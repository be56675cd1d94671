"""Keys and signatures in minisign's format, so that the stock tool can check what we sign."""

import base64
import binascii
import hashlib
import os
import struct
from dataclasses import dataclass, field

import nacl.bindings
import nacl.exceptions
import nacl.signing

from core.errors import Refusal

MAX_TEXT_BYTES = 16 * 1024

# What `minisign -G` uses, and so the most that a key file may ask of this machine.
_SCRYPT_OPERATIONS = 2**25
_SCRYPT_MEMORY_BYTES = 2**30

_UNTRUSTED = "untrusted comment:"
_TRUSTED = "trusted comment: "
_SECRET_KEY = struct.Struct("<2s2s2s32sQQ104s")


@dataclass(frozen=True)
class Signature:
    key_id: bytes
    of_digest: bytes
    comment: str
    of_comment: bytes

    @classmethod
    def parse(cls, text: str) -> "Signature":
        lines = _content_lines(text)
        if len(lines) != 3 or not lines[1].startswith(_TRUSTED):
            raise Refusal("this is not a minisign signature")
        head = _decode(lines[0], 74, "signature")
        if head[:2] != b"ED":
            raise Refusal("the signature is in minisign's legacy form; sign again without -l")
        comment = lines[1].removeprefix(_TRUSTED)
        return cls(head[2:10], head[10:], comment, _decode(lines[2], 64, "signature"))

    @property
    def key_name(self) -> str:
        return _key_name(self.key_id)

    def encode(self) -> str:
        return (
            f"{_UNTRUSTED} signature from key {self.key_name}\n"
            f"{_encode(b'ED' + self.key_id + self.of_digest)}\n"
            f"{_TRUSTED}{self.comment}\n"
            f"{_encode(self.of_comment)}\n"
        )


@dataclass(frozen=True)
class PublicKey:
    key_id: bytes
    point: bytes

    @classmethod
    def parse(cls, text: str) -> "PublicKey":
        """Read a public key file, or its second line alone."""
        if "secret key" in text.partition("\n")[0]:
            raise Refusal("this is the secret key, which stays on the signing machine; use .pub")
        raw = _decode("".join(_content_lines(text)), 42, "public key")
        if raw[:2] != b"Ed":
            raise Refusal("this is not a minisign public key")
        return cls(raw[2:10], raw[10:])

    @property
    def name(self) -> str:
        return _key_name(self.key_id)

    def __str__(self) -> str:
        return _encode(b"Ed" + self.key_id + self.point)

    def encode(self) -> str:
        return f"{_UNTRUSTED} minisign public key {self.name}\n{self}\n"

    def made(self, signature: Signature, content: bytes) -> bool:
        key = nacl.signing.VerifyKey(self.point)
        try:
            key.verify(hashlib.blake2b(content).digest(), signature.of_digest)
            key.verify(signature.of_digest + signature.comment.encode(), signature.of_comment)
        except nacl.exceptions.BadSignatureError:
            return False
        return signature.key_id == self.key_id


@dataclass(frozen=True)
class SecretKey:
    key_id: bytes
    seed: bytes = field(repr=False)

    @classmethod
    def parse(cls, text: str, password: str | None = None) -> "SecretKey":
        cipher, salt, operations, memory_bytes, body = _secret_fields(text)
        if cipher == b"Sc":
            if password is None:
                raise Refusal("the key is protected by a password, and none was given")
            if operations > _SCRYPT_OPERATIONS or memory_bytes > _SCRYPT_MEMORY_BYTES:
                raise Refusal("the key asks for more work to unlock than minisign ever sets")
            body = _mask(body, password, salt, operations, memory_bytes)
        key = cls(body[:8], body[8:40])
        # `minisign -G -W` leaves the checksum zero, so only an encrypted key's is compared.
        checked = len(body) if cipher == b"Sc" else 72
        if body[:checked] != key._body()[:checked]:
            raise Refusal("wrong password" if cipher == b"Sc" else "the secret key is damaged")
        return key

    @property
    def public(self) -> PublicKey:
        return PublicKey(self.key_id, bytes(nacl.signing.SigningKey(self.seed).verify_key))

    def encode(self, password: str | None = None) -> str:
        if password is None:
            raw = _SECRET_KEY.pack(b"Ed", b"", b"B2", b"", 0, 0, self._body())
        else:
            lock = (os.urandom(32), _SCRYPT_OPERATIONS, _SCRYPT_MEMORY_BYTES)
            raw = _SECRET_KEY.pack(b"Ed", b"Sc", b"B2", *lock, _mask(self._body(), password, *lock))
        return f"{_UNTRUSTED} minisign secret key\n{_encode(raw)}\n"

    def sign(self, content: bytes, comment: str) -> Signature:
        key = nacl.signing.SigningKey(self.seed)
        of_digest = key.sign(hashlib.blake2b(content).digest()).signature
        of_comment = key.sign(of_digest + comment.encode()).signature
        return Signature(self.key_id, of_digest, comment, of_comment)

    def _body(self) -> bytes:
        pair = self.key_id + self.seed + self.public.point
        return pair + hashlib.blake2b(b"Ed" + pair, digest_size=32).digest()


def generate_key() -> SecretKey:
    return SecretKey(os.urandom(8), os.urandom(32))


def needs_password(secret_key_text: str) -> bool:
    return _secret_fields(secret_key_text)[0] == b"Sc"


def _secret_fields(text: str) -> tuple[bytes, bytes, int, int, bytes]:
    raw = _decode("".join(_content_lines(text)), _SECRET_KEY.size, "secret key")
    algorithm, cipher, digest, salt, operations, memory_bytes, body = _SECRET_KEY.unpack(raw)
    if (algorithm, digest) != (b"Ed", b"B2") or cipher not in (b"Sc", b"\0\0"):
        raise Refusal("this is not a minisign secret key")
    return cipher, salt, operations, memory_bytes, body


def _mask(body: bytes, password: str, salt: bytes, operations: int, memory_bytes: int) -> bytes:
    n_log2, r, p = nacl.bindings.nacl_bindings_pick_scrypt_params(operations, memory_bytes)
    stream = nacl.bindings.crypto_pwhash_scryptsalsa208sha256_ll(
        password.encode(), salt, 2**n_log2, r, p, dklen=len(body), maxmem=2 * _SCRYPT_MEMORY_BYTES
    )
    return bytes(plain ^ mask for plain, mask in zip(body, stream, strict=True))


def _content_lines(text: str) -> list[str]:
    lines = (line.rstrip("\r") for line in text.split("\n") if line.strip())
    return [line for line in lines if not line.lstrip().startswith(_UNTRUSTED)]


def _decode(line: str, length: int, what: str) -> bytes:
    try:
        raw = base64.b64decode("".join(line.split()).encode(errors="replace"), validate=True)
    except binascii.Error:
        raw = b""
    if len(raw) != length:
        raise Refusal(f"this is not a minisign {what}")
    return raw


def _encode(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def _key_name(key_id: bytes) -> str:
    return key_id[::-1].hex().upper()
