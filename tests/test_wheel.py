"""An installed wheel builds images and releases from its own files, so it must hold them all."""

import stat
import subprocess
import zipfile

from uv import find_uv_bin

from images.payload import SOURCES, source_files


def test_the_wheel_holds_every_file_of_every_package_with_its_mode(tmp_path):
    build = [find_uv_bin(), "build", "--quiet", "--wheel", "--out-dir", tmp_path]
    subprocess.run(build, cwd=SOURCES, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {
            entry.filename: bool(entry.external_attr >> 16 & stat.S_IXUSR)
            for entry in archive.infolist()
            if ".dist-info/" not in entry.filename
        }
    packages = {marker.parent for marker in SOURCES.glob("*/__init__.py")}
    assert packed == {
        str(path.relative_to(SOURCES)): bool(path.stat().st_mode & stat.S_IXUSR)
        for package in packages - {SOURCES / "tests", SOURCES / "benchmarks"}
        for path in source_files(package)
    }
