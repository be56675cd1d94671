"""A bootable disk from the layers that the lab runs.

Some of Hetzner's server types start by BIOS and some by UEFI, so the disk does both. The tools that
make it come from the image itself, and work on a plain file: the building host needs no loop
device, and its versions leave no mark. The root partition is last, so that it can grow at boot.
"""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import zstandard

from core.durable import replacing, write_durably
from core.errors import Refusal
from images.cache import cache_folder
from images.disk_contents import debian_packages, identities, python_packages
from images.disk_manifest import DISK_FILE, MANIFEST_FILE, VERSION_PATTERN, DiskManifest, sha256_of
from images.overlay import mounted, overlay_command
from images.programs import CONTAINED, run
from images.sites import site_labels
from images.tree import image_layers, project_version

BOOT_PACKAGES = (
    *("linux-image-cloud-amd64", "grub-common", "grub-pc-bin", "grub-efi-amd64-bin"),
    *("cloud-guest-utils", "dosfstools", "e2fsprogs", "mtools"),
)

_WITH_ROOT = """
script=$1; shift; "$@"
mount --bind root root/mnt
mount --bind out root/run
mount --rbind /dev root/dev
mount -t proc proc root/proc
exec chroot root env -i PATH=/usr/sbin:/usr/bin sh -ec "$script"
"""

# Debian's kernel packages keep /vmlinuz current, so the boot menu never changes.
_MAKE_DISK = """
cd /run
cat >grub.cfg <<END
search --no-floppy --label --set=root fleet-root
linux /vmlinuz root=LABEL=fleet-root rw rootflags=discard console=tty0 console=ttyS0 quiet
initrd /initrd.img
boot
END
modules='part_msdos ext2 search search_label linux boot'
grub-mkimage -O i386-pc -c grub.cfg -p / -o core.img biosdisk $modules
grub-mkimage -O x86_64-efi -c grub.cfg -p / -o BOOTX64.EFI $modules

root_mib=$(( $(du -smx /mnt | cut -f1) * 5 / 4 + 512 ))
truncate -s $(( root_mib + 17 ))M disk.raw
printf 'label: dos\\n1MiB,16MiB,ef\\n17MiB,,83,*\\n' | sfdisk -q disk.raw
dd if=/usr/lib/grub/i386-pc/boot.img of=disk.raw bs=440 count=1 conv=notrunc status=none
dd if=core.img of=disk.raw bs=512 seek=1 conv=notrunc status=none

mkfs.vfat -C efi.img 16384
mmd -i efi.img ::EFI ::EFI/BOOT
mcopy -i efi.img BOOTX64.EFI ::EFI/BOOT
dd if=efi.img of=disk.raw bs=1M seek=1 conv=notrunc,sparse status=none

mke2fs -q -t ext4 -T default -L fleet-root -e remount-ro -J size=64 \\
    -E offset=$((17 << 20)),nodiscard -d /mnt disk.raw ${root_mib}M
"""


def build_disk(folder: Path, variant: str, version: str) -> DiskManifest:
    """Write the compressed disk and the list of its contents into `folder`."""
    if not re.fullmatch(VERSION_PATTERN, version):
        raise Refusal(
            f"{version[:60]!r} cannot name an image: use up to 40 letters, digits, dots and hyphens"
        )
    layers = image_layers(variant, BOOT_PACKAGES)
    with mounted(layers) as root:
        if found := identities(root):
            raise Refusal(f"the image holds an identity or secret: {', '.join(found)}")
        debian, python = debian_packages(root), python_packages(root)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder(), prefix="disk-") as scratch:
        raw = _make_raw_disk(layers, Path(scratch))
        _compress(raw, folder / DISK_FILE)
        manifest = DiskManifest(
            version=version,
            software_version=project_version(),
            variant=variant,
            disk_bytes=raw.stat().st_size,
            disk_sha256=sha256_of(raw),
            file_sha256=sha256_of(folder / DISK_FILE),
            site_labels=site_labels(layers),
            debian_packages=debian,
            python_packages=python,
        )
    write_durably(folder / MANIFEST_FILE, manifest.model_dump_json(indent=2) + "\n", 0o644)
    return manifest


def _make_raw_disk(layers: Sequence[Path], scratch: Path) -> Path:
    for name in ("changes", "scratch", "out"):
        (scratch / name).mkdir()
    (scratch / "changes").chmod(0o755)
    mount = overlay_command(scratch, layers, scratch / "changes", scratch / "scratch")
    run(*CONTAINED, "sh", "-ec", _WITH_ROOT, "sh", _MAKE_DISK, *mount, cwd=scratch)
    return scratch / "out/disk.raw"


def _compress(raw: Path, target: Path) -> None:
    compressor = zstandard.ZstdCompressor(threads=-1, write_checksum=True)
    with (
        raw.open("rb") as source,
        replacing(target, 0o644) as file,
        compressor.stream_writer(file, closefd=False) as compressed,
    ):
        shutil.copyfileobj(source, compressed, 2**20)
