"""GNU tar as a child process whose failure is a Refusal in its own words."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from core.errors import Refusal

PIPE_BYTES = 1024 * 1024
_RECORD_BYTES = 256 * 1024
_COMPLAINT_BYTES = 400


@contextmanager
def running_tar(
    options: Sequence[str],
    folder: Path,
    *,
    stdout: int = subprocess.DEVNULL,
    launcher: Sequence[str] = (),
) -> Iterator["subprocess.Popen[bytes]"]:
    common = ["--file=-", f"--record-size={_RECORD_BYTES}", "--numeric-owner"]
    # In memory, so that a full disk can still be reported.
    with tempfile.TemporaryFile(dir="/dev/shm") as complaints:
        tar = subprocess.Popen(
            [*launcher, "tar", *common, *options],
            cwd=folder,
            env={"PATH": os.defpath, "LC_ALL": "C"},
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=complaints,
            pipesize=PIPE_BYTES,
        )
        try:
            # A broken pipe means that tar gave up; its own words say why.
            with suppress(BrokenPipeError):
                yield tar
        except BaseException:
            tar.kill()
            raise
        finally:
            for pipe in filter(None, (tar.stdin, tar.stdout)):
                with suppress(BrokenPipeError):
                    pipe.close()
            tar.wait()
        complaints.seek(0)
        # A warning counts too: it means that something did not come out exactly as it went in.
        complaint = complaints.readline(_COMPLAINT_BYTES).decode(errors="replace").strip()
        if tar.returncode or complaint:
            raise Refusal(f"the work folder could not be copied: {complaint or 'tar was ended'}")
