"""Run as a script in a release's process: starts its module, and passes on its last words."""

import json
import os
import runpy
import sys
from contextlib import suppress

if __name__ == "__main__":
    module, channel = sys.argv[1], os.dup(int(sys.argv[2]))
    del sys.argv[1:]
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except Exception as error:
        # Spelled out, because `updater` here would be the release's, which may be what is broken.
        words = {"word": "last-words", "kind": type(error).__name__, "text": str(error)[:200]}
        with suppress(OSError):
            os.write(channel, json.dumps(words).encode())
        raise
