"""The part of a release that fetches its successor and has the launcher switch to it."""

import asyncio
import logging
import random
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from core.clock import Clock
from core.errors import Refusal
from core.link.bootstrap import Bootstrap
from core.link.client import Link, retry_delay_s
from core.link.updates import (
    ARCHIVES_PATH,
    IN_DOUBT,
    Order,
    Software,
    Step,
    UpdateProgress,
)
from updater import trust
from updater.channel import Word
from updater.download import Unavailable, download
from updater.gaps import CalledOff, Gaps, Hold
from updater.launcher.installation import RELEASES_FOLDER
from updater.launcher.state import State
from updater.manifest import this_platform
from updater.records import Diary, PinnedKeys
from updater.supervision import Supervisor
from updater.system import SystemUpdates

# Failed sessions on trial that may be the employee's doing, after which the machine goes back.
MAX_DOUBTS = 2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Timing:
    download_s: float = 900
    download_tries: int = 20
    max_retry_delay_s: float = 60
    #: How long a product that has no sessions stays on trial.
    trial_s: float = 600


class UpdateAgent:
    """Make it before the link runs. Without a launcher there is nothing to update, and it idles."""

    def __init__(
        self,
        link: Link,
        bootstrap: Bootstrap,
        supervisor: Supervisor,
        hold_sessions: Hold | None = None,
        apt_lock: asyncio.Lock | None = None,
        *,
        clock: Clock | None = None,
        timing: Timing | None = None,
        system: SystemUpdates | None = None,
    ) -> None:
        self._link = link
        self._bootstrap = bootstrap
        self._supervisor = supervisor
        self._has_sessions = hold_sessions is not None
        self._apt_lock = apt_lock or asyncio.Lock()
        self._clock = clock or Clock()
        self._timing = timing or Timing()
        self._system = system or SystemUpdates()
        self._wanted = Software(system_updates=False)
        self._changed = asyncio.Event()
        self._given_up_on: Order | None = None
        self._cannot_undo = False
        self._doubts = 0
        self._reporting = asyncio.Lock()
        self._root = supervisor.root
        if self._root:
            self._keys = PinnedKeys(self._root, bootstrap.release_keys)
            self._diary = Diary.read(self._root)
            self._gaps = Gaps(hold_sessions or nullcontext, self._diary, self._clock)
            link.on_section(Software, self._receive)

    async def run(self) -> None:
        if self._root is None:
            return
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._see_trial_through())
                tasks.create_task(self._follow_orders(self._root))
                tasks.create_task(self._patch_system())
        except* Refusal:
            log.info("retired: the launcher no longer listens to this process")

    async def chat_ended(self) -> None:
        if self._root:
            self._diary.last_chat = self._clock.now()
            await asyncio.to_thread(self._diary.save)

    async def session_worked(self) -> None:
        if await self._is_on_trial():
            await self._ask(Word.COMMIT)

    async def session_doubted(self, session_id: str) -> None:
        if await self._is_on_trial():
            self._doubts += 1
            if self._doubts >= MAX_DOUBTS:
                await self.session_crashed(f"failed in its first {MAX_DOUBTS} sessions, {IN_DOUBT}")
            note = f"session {session_id} failed, {IN_DOUBT}"
            await self._report(self._supervisor.version, Step.DOUBTED, note)

    async def session_crashed(self, reason: str) -> None:
        """On trial this never returns, so that no other session starts before the rollback."""
        if await self._is_on_trial():
            await self._supervisor.ask(Word.ROLL_BACK, reason=reason)
            await asyncio.Event().wait()

    async def _receive(self, wanted: Software) -> None:
        await asyncio.to_thread(self._keys.follow, wanted.key_changes, self._clock.now())
        self._wanted, self._gaps.chat_quiet_s = wanted, wanted.chat_quiet_s
        self._cannot_undo &= wanted.undo is not None
        self._changed.set()

    async def _see_trial_through(self) -> None:
        await self._link.connected.wait()
        if (await self._ask(Word.LINKED)).on_trial and not self._has_sessions:
            await asyncio.sleep(self._timing.trial_s)
            await self._ask(Word.COMMIT)

    async def _follow_orders(self, root: Path) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            running, order = self._supervisor.version, self._wanted.install
            try:
                if self._wanted.undo == running and not self._cannot_undo:
                    await self._undo()
                elif order and order.version != running and order != self._given_up_on:
                    await self._install(order, root / RELEASES_FOLDER)
            except CalledOff:
                await self._ask(Word.DISCARD)

    async def _install(self, order: Order, releases: Path) -> None:
        def wanted() -> bool:
            return self._wanted.install == order

        try:
            if note := (await self._ask(Word.DESCRIBE)).failed.get(order.version):
                self._given_up_on = order
                await self._report(order.version, Step.ROLLED_BACK, note)
                return
            await self._fetch(self._admit(order), releases, wanted)
            gap = f"a gap between sessions, {self._gaps.chat_quiet_s:g} s or more after a chat"
            note = f"waits for {gap}" if self._has_sessions else "is about to switch"
            await self._report(order.version, Step.WAITING, note)
            # Asked again at the last moment: the wait may outlast the key or the release.
            await self._switch(order.version, wanted, lambda: self._admit(order), undo=False)
        except Refusal as refusal:
            self._given_up_on = order
            if order.version not in (await self._ask(Word.DISCARD)).failed:
                await self._report(order.version, Step.FAILED, str(refusal))

    async def _undo(self) -> None:
        running = self._supervisor.version
        previous = (await self._ask(Word.DESCRIBE)).previous

        def check() -> None:
            if previous in self._keys.keyring.disowned:
                raise Refusal(f"the kept version {previous} has been disowned")

        try:
            if previous is None:
                raise Refusal("no earlier version is kept here")
            check()
            await self._switch(previous, lambda: self._wanted.undo == running, check, undo=True)
        except Refusal as refusal:
            self._cannot_undo = True
            await self._ask(Word.DISCARD)
            await self._report(running, Step.FAILED, f"cannot undo {running}: {refusal}")

    def _admit(self, order: Order) -> trust.AdmittedRelease:
        keys, signed = self._keys.keyring, order.manifest
        return trust.admit(
            trust.verify(signed.text, signed.signature, keys, self._clock.now()),
            keys,
            wanted=order.version,
            installed=self._supervisor.version,
            product=self._bootstrap.kind,
            platform=this_platform(),
        )

    async def _fetch(
        self, release: trust.AdmittedRelease, releases: Path, wanted: Callable[[], bool]
    ) -> None:
        # Imported here, so that an idle daemon does not carry the compressor.
        from updater.staging import stage

        url = f"{self._bootstrap.controller_url}{ARCHIVES_PATH}/{release.archive.sha256}"
        for failures in range(1, self._timing.download_tries + 1):
            await self._link.connected.wait()
            if not wanted():
                raise CalledOff
            answer = await self._supervisor.ask(Word.DESCRIBE)
            keep = {answer["previous"], *answer["in_use"]}
            headers = self._link.http_headers()
            chunks = download(url, self._link.tls, headers, self._timing.download_s)
            try:
                await asyncio.to_thread(stage, release, chunks, releases, keep)
                return
            except Unavailable as error:
                if failures == self._timing.download_tries:
                    raise Refusal(f"{error}, {failures} times") from error
                log.warning("release %s: %s", release.version, error)
            cap_s = self._timing.max_retry_delay_s
            await asyncio.sleep(retry_delay_s(failures, cap_s, random.Random()))

    async def _switch(
        self, version: str, wanted: Callable[[], bool], check: Callable[[], object], undo: bool
    ) -> None:
        await self._gaps.await_quiet(wanted)
        # The successor loads while this one still serves, so the gap is only the handover.
        await self._ask(Word.PREPARE, version=version)
        async with self._gaps.gap(wanted), self._apt_lock:
            check()
            await self._supervisor.ask(Word.SWITCH, undo=undo)
            await asyncio.Event().wait()  # The gap lasts until this process is retired.

    async def _patch_system(self) -> None:
        def wanted() -> bool:
            return self._wanted.system_updates and not self._supervisor.retired

        await self._system.keep(wanted, self._gaps, self._apt_lock, self._link)

    async def _is_on_trial(self) -> bool:
        return self._root is not None and (await self._ask(Word.DESCRIBE)).on_trial

    async def _ask(self, word: Word, **fields: object) -> State:
        """Ask the launcher, and report whatever has happened that the controller has not heard."""
        state = State.parse(await self._supervisor.ask(word, **fields))
        async with self._reporting:
            news = state.last
            if (
                news
                and news.number != self._diary.reported_outcome
                and await self._report(news.version, Step(news.result), news.note)
            ):
                self._diary.reported_outcome = news.number
                await asyncio.to_thread(self._diary.save)
        return state

    async def _report(self, version: str, step: Step, note: str) -> bool:
        log.info("%s: %s", step, note)
        try:
            await self._link.report(
                UpdateProgress(version=version[:100], step=step, note=note[:1000])
            )
        except OSError:
            # A full disk must not fail the release.
            log.exception("cannot store a report")
            return False
        return True
