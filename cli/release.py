import sys
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from cli import api
from cli.asking import read_secret
from cli.output import Format, Output, say, show_done, show_list
from core.clock import Clock
from core.errors import Refusal
from updater import archives, authoring, keyfiles, trust
from updater.manifest import KEY_CHANGE_FILE, MANIFEST_FILE, Manifest, Product
from updater.minisign import SecretKey
from updater.versions import parse_version

app = typer.Typer(no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR")]
KeyFile = Annotated[Path, typer.Option("--key", metavar="FILE", help="The secret key.")]


@app.command()
def keygen(
    folder: Folder,
    no_password: Annotated[
        bool, typer.Option("--no-password", help="Leave the secret key unprotected.")
    ] = False,
) -> None:
    """Make release.key and release.pub. Without a terminal, the password is read from stdin."""
    keyfiles.require_no_keys(folder)
    password = None if no_password else _read_password("A password for the new key")
    if password and sys.stdin.isatty() and password != _read_password("The same again"):
        raise Refusal("the two passwords differ; nothing was written")
    key = keyfiles.write_key_pair(folder, password)
    print(f"Made key {key.name}: {folder / keyfiles.PUBLIC_KEY_FILE}")
    say(f"Keep {folder / keyfiles.SECRET_KEY_FILE} away from the controller.")


@app.command()
def build(
    folder: Folder,
    version: Annotated[str, typer.Option(help="Such as 1.4.0.")],
    product: Annotated[
        list[Product] | None, typer.Option(case_sensitive=False, help="Only this; default: both.")
    ] = None,
    valid_days: Annotated[
        int, typer.Option(min=1, max=3650, help="For how long machines will install it.")
    ] = authoring.DEFAULT_LIFETIME.days,
    note: Annotated[str, typer.Option(help="What is new; up to 1,000 characters.")] = "",
    output: Output = Format.TABLE,
) -> None:
    """Build a release from this installation's code and its pinned packages."""
    from images.payload import RELEASE_PLATFORM, build_payload

    version = parse_version(version)
    authoring.require_empty(folder)
    with tempfile.TemporaryDirectory() as scratch:
        payloads = {each: Path(scratch, each) for each in product or Product}
        for each, payload in payloads.items():
            build_payload(each, payload)
        manifest = authoring.build(
            folder,
            payloads,
            version=version,
            platform=RELEASE_PLATFORM,
            now=Clock().now(),
            lifetime=timedelta(days=valid_days),
            note=note,
        )
    _show(manifest, output, f"Built {_describe(manifest)}. Next: fleet release sign")


@app.command()
def sign(folder: Folder, key: KeyFile, output: Output = Format.TABLE) -> None:
    """Check a release's files against its manifest, and sign the manifest."""
    secret = _unlock(key)
    manifest = authoring.sign(folder, secret)
    _show(manifest, output, f"Signed {_describe(manifest)} with key {secret.public.name}.")


@app.command()
def verify(
    folder: Folder,
    pub: Annotated[Path, typer.Option(metavar="FILE", help="The public key.")],
    output: Output = Format.TABLE,
) -> None:
    """Check a release's signature, expiry and files. Exit 1 if anything is wrong."""
    keys = trust.Keyring.of([str(keyfiles.read_public_key(pub))])
    verified = authoring.verify(folder, keys, Clock().now())
    manifest = verified.manifest
    sentence = f"Verified {_describe(manifest)}, signed by key {verified.signer.name}"
    _show(manifest, output, f"{sentence}, valid until {manifest.expires:%Y-%m-%d}.")


@app.command()
def rotate(
    folder: Folder,
    key: KeyFile,
    trusted: Annotated[
        list[Path],
        typer.Option(
            "--trust", metavar="FILE", help="A public key to trust; all others are revoked."
        ),
    ],
    disown: Annotated[
        list[str] | None, typer.Option(metavar="VERSION", help="A forged release to get away from.")
    ] = None,
) -> None:
    """Write a signed change of the trusted keys, for `fleet release publish`."""
    keys = [keyfiles.read_public_key(path) for path in trusted]
    disowned = [parse_version(version) for version in disown or []]
    authoring.write_key_change(folder, _unlock(key), keys, disowned, Clock().now())
    names = ", ".join(each.name for each in keys)
    print(f"Once this is published, machines trust {names} and revoke every other key for good.")


@app.command()
def publish(folder: Folder, output: Output = Format.TABLE) -> None:
    """Give the controller a signed release, or a change of keys. No machine is updated yet."""
    if (folder / KEY_CHANGE_FILE).exists():
        signed = authoring.read_signed(folder / KEY_CHANGE_FILE)
        _show_keys(api.post("/release-keys", vars(signed)), output)
        return
    signed = authoring.read_signed(folder / MANIFEST_FILE)
    manifest = trust.parse_document(Manifest, signed.text)
    authoring.check_archives(folder, manifest)
    release = api.post("/releases", vars(signed))
    for product in release["missing"]:
        path = f"/releases/{manifest.version}/archives/{api.segment(product)}"
        content = archives.read_chunks(folder / manifest.products[product].file)
        release = api.request("PUT", path, content=content)
    sentence = f"Published {_describe(manifest)}. Next: fleet rollout start {manifest.version}"
    show_done(release, output, sentence)


@app.command("list")
def list_releases(output: Output = Format.TABLE) -> None:
    """List the published releases."""
    columns = ["version", "products", "key", "published_at", "expires_at", "problem", "note"]
    show_list(api.get("/releases"), columns, output, "No releases; see `fleet release build`.")


@app.command("keys")
def list_keys(output: Output = Format.TABLE) -> None:
    """List the keys that machines trust, and those that they have revoked."""
    _show_keys(api.get("/release-keys"), output)


def _show_keys(keys: list[dict[str, Any]], output: Format) -> None:
    show_list(keys, ["id", "status", "key"], output, "No release keys.")


def _unlock(key: Path) -> SecretKey:
    return keyfiles.read_secret_key(key, lambda: _read_password("The key's password"))


def _read_password(prompt: str) -> str:
    if password := read_secret(prompt).partition("\n")[0].removesuffix("\r"):
        return password
    raise Refusal(
        "no password was given; type it at a terminal or pipe it in "
        "(`fleet release keygen --no-password` makes a key without one)"
    )


def _describe(manifest: Manifest) -> str:
    megabytes = sum(archive.size for archive in manifest.products.values()) / 1e6
    return f"release {manifest.version} ({', '.join(manifest.products)}; {megabytes:.0f} MB)"


def _show(manifest: Manifest, output: Format, sentence: str) -> None:
    show_done(manifest.model_dump(mode="json"), output, sentence)
