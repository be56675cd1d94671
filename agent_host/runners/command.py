"""The command runner: any program, with the opening on its stdin and its stdout as the reply."""

import base64
import fcntl
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
from typing import Any

CHUNK_BYTES = 1 << 16
NOT_RUNNABLE, NOT_FOUND, SIGNALLED = 126, 127, 128


def emit(**event: Any) -> None:
    print(json.dumps(event), flush=True)


def emit_output(stream: str, data: bytes) -> None:
    emit(type="output", stream=stream, data=base64.urlsafe_b64encode(data).decode())


def run(command: list[str], opening: str) -> None:
    with tempfile.TemporaryFile() as stdin:
        stdin.write(opening.encode())
        stdin.seek(0)
        emit(type="acted")
        try:
            process = subprocess.Popen(
                command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE
            )
        except OSError as error:
            emit_output("stderr", f"{command[0]}: {error.strerror}\n".encode())
            status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
        else:
            signal.signal(signal.SIGTERM, lambda *_: process.terminate())
            status = relay_output(process)
    emit(type="exited", status=status if status >= 0 else SIGNALLED - status)


def relay_output(process: subprocess.Popen[bytes]) -> int:
    """Ends with the command, though a process that it left behind may still hold the pipes."""
    assert process.stdout is not None
    assert process.stderr is not None
    streams = {process.stdout.fileno(): "stdout", process.stderr.fileno(): "stderr"}
    exited, daemon = os.pidfd_open(process.pid), sys.stdin.fileno()
    while True:
        over = process.poll() is not None
        ready, _, _ = select.select([*streams, exited, daemon], [], [])
        for pipe in streams.keys() & ready:
            size = fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ) if over else CHUNK_BYTES
            if data := os.read(pipe, size):
                emit_output(streams[pipe], data)
            else:
                del streams[pipe]
        if over:
            return process.returncode
        if daemon in ready and not os.read(daemon, CHUNK_BYTES):
            process.kill()
