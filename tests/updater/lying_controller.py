"""Speaks the real link and serves archives over TLS, and says whatever a test tells it to."""

import asyncio
import itertools
import queue
import ssl
import threading
from contextlib import contextmanager

import trustme
from aiohttp import web

from core.link import frames, updates
from core.link.bootstrap import Bootstrap
from core.link.updates import ARCHIVES_PATH, Order, SignedText, Software
from tests.updater.rig import KEY, launched, wait_for, write_image
from updater.authoring import read_signed


def signed_text(path):
    return SignedText(**vars(read_signed(path)))


class LyingController:
    def __init__(self):
        self.version = None  # Of the machine, as it last introduced itself.
        self.downloads = self.probes = 0
        self.healthy = True
        self.archive = b""  # Or a handler of the request.
        self._section = Software(system_updates=False)
        self._progress = queue.Queue()
        self._taken = 0
        self._attempts = itertools.count()
        self._socket = None
        self._loop = asyncio.new_event_loop()

    def say(self, **section):
        self._section = Software(**{"system_updates": False} | section)
        self._call(self._send_state())

    def order(self, folder, version, archive=None, manifest=None, **section):
        self.archive = archive or next(folder.glob("*.zst")).read_bytes()
        manifest = manifest or signed_text(folder / "manifest.json")
        attempt = str(next(self._attempts))
        self.say(install=Order(version=version, manifest=manifest, attempt=attempt), **section)

    def hear(self):
        return self._progress.get(timeout=60)

    def hear_steps(self, *steps):
        heard = [self.hear() for _ in steps]
        assert [progress.step for progress in heard] == list(steps), heard
        return heard[-1]

    @contextmanager
    def serving(self, root, release_keys):
        thread = threading.Thread(target=self._loop.run_forever)
        thread.start()
        authority = trustme.CA()
        runner = self._call(self._listen(authority))
        bootstrap = Bootstrap(
            machine_id="machine",
            kind="computer",
            controller_url=f"https://127.0.0.1:{runner.addresses[0][1]}",
            controller_ca=authority.cert_pem.bytes().decode(),
            enrolment_token="token",
            network="10.0.0.0/24",
            ssh_user_ca="",
            release_keys=release_keys,
        )
        (root / "bootstrap.json").write_text(bootstrap.model_dump_json())
        try:
            yield self
        finally:
            self._call(runner.cleanup())
            self._loop.call_soon_threadsafe(self._loop.stop)
            thread.join()

    def _call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _listen(self, authority):
        async def healthy(_):
            self.probes += 1
            return web.Response(status=200 if self.healthy else 429)

        app = web.Application()
        app.router.add_get(frames.LINK_PATH, self._link)
        app.router.add_get(ARCHIVES_PATH + "/{sha256}", self._download)
        app.router.add_get("/healthz", healthy)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        return runner

    async def _download(self, request):
        self.downloads += 1
        if callable(self.archive):
            return await self.archive(request)
        return web.Response(body=self.archive)

    async def _send_state(self):
        if self._socket is not None and not self._socket.closed:
            state = frames.State(number=1, sections={"Software": frames.body_of(self._section)})
            await self._socket.send_str(frames.encode(state))

    async def _link(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_str(frames.Challenge(nonce="nonce").model_dump_json())
        hello = frames.Hello.model_validate_json(await socket.receive_str())
        await socket.send_str(frames.Welcome(ticket="ticket", heartbeat_s=600).model_dump_json())
        self._socket, self.version = socket, hello.version
        await self._send_state()
        async for message in socket:
            frame = frames.FRAMES.validate_json(message.data)
            if isinstance(frame, frames.Filed):
                if frame.sequence > self._taken:
                    self._progress.put(getattr(updates, frame.name).model_validate(frame.body))
                self._taken = frame.sequence
                await socket.send_str(frames.encode(frames.Taken(sequence=frame.sequence)))
        return socket


@contextmanager
def machine_and_controller(under, *options):
    root = write_image(under, program="linked_release.py")
    with (
        LyingController().serving(root, [str(KEY.public)]) as controller,
        launched(root, "--bootstrap", root / "bootstrap.json", *options),
    ):
        wait_for(lambda: controller.version)
        yield root, controller
