"""A product for the launcher's tests. It does what `flaw.txt` says, and what the test asks."""

import asyncio
import json
import os
import socket
import time
from pathlib import Path

from core.errors import Refusal
from updater.channel import Word
from updater.supervision import Supervisor

supervisor = Supervisor.from_environment()
flaw = Path("flaw.txt").read_text()
address = str(supervisor.root / "toy.sock")
reloads = 0


def listen():
    Path(address).unlink(missing_ok=True)
    return socket.create_server(address, family=socket.AF_UNIX)


async def converse(connection):
    reader, writer = await asyncio.open_unix_connection(sock=connection)
    while line := await reader.readline():
        request = json.loads(line)
        answer = {"version": supervisor.version, "pid": os.getpid(), "reloads": reloads}
        if request:
            try:
                answer["state"] = await supervisor.ask(Word(request.pop("word")), **request)
            except Refusal as refusal:
                answer["refusal"] = str(refusal)
        writer.write(json.dumps(answer).encode() + b"\n")


async def serve():
    loop, conversations = asyncio.get_running_loop(), []
    loop.add_reader(
        listener, lambda: conversations.append(loop.create_task(converse(listener.accept()[0])))
    )

    async def retire():
        loop.remove_reader(listener)

    async def reload():
        global reloads
        if flaw == "never reloads":
            await asyncio.Event().wait()
        reloads += 1

    supervisor.on_retire, supervisor.on_reload = retire, reload
    if flaw == "hangs later":
        loop.call_later(0.1, time.sleep, 600)
    if flaw == "babbles":
        loop.call_later(0.1, supervisor._channel.send, b"{")
    supervisor._channel.send(b'{"word": "added-later"}')
    await supervisor.run()


if flaw == "does not import":
    raise ImportError("No module named 'missing'")
if flaw == "hangs at once":
    time.sleep(600)
listener = supervisor.listener("toy", listen)
supervisor.take_over()
if flaw == "crashes":
    os._exit(3)
asyncio.run(serve())
