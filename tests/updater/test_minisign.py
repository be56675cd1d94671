import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refusal
from updater.keyfiles import read_public_key, read_secret_key, write_key_pair
from updater.minisign import PublicKey, SecretKey, Signature, generate_key

KEY = SecretKey(b"key-id-1", bytes(range(32)))


def minisign(folder, *arguments, typed=""):
    command = ["minisign", *arguments]
    subprocess.run(command, cwd=folder, input=typed, text=True, check=True, capture_output=True)


def test_the_stock_tool_verifies_what_its_key_signed_here(tmp_path):
    minisign(tmp_path, "-G", "-W", "-p", "stock.pub", "-s", "stock.key")
    (tmp_path / "file").write_bytes(b"content")
    signature = read_secret_key(tmp_path / "stock.key").sign(b"content", "a comment")
    (tmp_path / "file.minisig").write_text(signature.encode())
    minisign(tmp_path, "-V", "-H", "-p", "stock.pub", "-m", "file")
    (tmp_path / "file").write_bytes(b"altered")
    with pytest.raises(subprocess.CalledProcessError):
        minisign(tmp_path, "-V", "-H", "-p", "stock.pub", "-m", "file")


@pytest.mark.parametrize("password", [None, "pass wörd"])
def test_the_stock_tool_signs_with_our_key(tmp_path, password):
    write_key_pair(tmp_path, password)
    (tmp_path / "file").write_bytes(b"content")
    minisign(tmp_path, "-S", "-s", "release.key", "-m", "file", typed=f"{password}\n")
    signature = Signature.parse((tmp_path / "file.minisig").read_text())
    public = read_public_key(tmp_path / "release.pub")
    assert public.made(signature, b"content")
    assert not public.made(signature, b"altered")


def test_a_protected_stock_key_opens_only_with_its_password(tmp_path):
    minisign(tmp_path, "-G", "-p", "stock.pub", "-s", "stock.key", typed="secret\nsecret\n")
    key = read_secret_key(tmp_path / "stock.key", lambda: "secret")
    assert key.public == read_public_key(tmp_path / "stock.pub")
    with pytest.raises(Refusal, match="protected by a password"):
        read_secret_key(tmp_path / "stock.key")


def test_a_wrong_password_is_named(monkeypatch):
    monkeypatch.setattr("updater.minisign._SCRYPT_OPERATIONS", 2**15)
    with pytest.raises(Refusal, match="wrong password"):
        SecretKey.parse(KEY.encode("secret"), "guess")


def test_a_key_is_private_and_never_overwritten(tmp_path):
    write_key_pair(tmp_path)
    assert (tmp_path / "release.key").stat().st_mode & 0o077 == 0
    with pytest.raises(Refusal, match="never overwritten"):
        write_key_pair(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + KEY.public.encode().replace("\n", "\r\n"),
        f"\n  {KEY.public}  \n\n",
        KEY.public.encode().rstrip(),
    ],
)
def test_a_public_key_as_people_save_it(tmp_path, text):
    (tmp_path / "key").write_bytes(text.encode())
    assert read_public_key(tmp_path / "key") == KEY.public


def test_the_secret_key_is_not_taken_for_the_public_one():
    with pytest.raises(Refusal, match="stays on the signing machine"):
        PublicKey.parse(KEY.encode())


def test_the_comment_and_the_key_are_bound_to_the_signature():
    text = KEY.sign(b"content", "version 1").encode()
    assert not KEY.public.made(Signature.parse(text.replace("version 1", "version 2")), b"content")
    impostor = SecretKey(KEY.key_id, generate_key().seed)
    assert not KEY.public.made(impostor.sign(b"content", ""), b"content")


@given(st.binary(), st.text(st.characters(categories=["L", "N", "Zs"])))
def test_signatures_survive_their_encoding(content, comment):
    assert KEY.public.made(Signature.parse(KEY.sign(content, comment).encode()), content)


@given(st.text(), st.sampled_from([PublicKey.parse, SecretKey.parse, Signature.parse]))
def test_other_text_is_refused(text, parse):
    with pytest.raises(Refusal):
        parse(text)
