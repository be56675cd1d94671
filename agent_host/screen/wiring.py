import uuid

from agent_host import account, units
from agent_host.callers import Caller
from agent_host.host import Host, NoArguments, Part, Tool
from agent_host.screen import desktop
from agent_host.screen.recorder import UNIT_PREFIX, Recorder
from core.errors import Refusal
from core.link.screen import RecordTakeOver

SCREENSHOT_TIMEOUT_S = 30


async def screenshot(_: NoArguments, __: Caller) -> str:
    name = f"screenshot-{uuid.uuid4().hex[:8]}"
    path = account.HOME / ".agent" / "screenshots" / f"{name}.png"
    grab = [*desktop.GRAB, *desktop.DISPLAY, "-frames:v", "1", str(path)]
    command = ["/bin/sh", "-c", 'mkdir -p "$0" && exec "$@"', str(path.parent), *grab]
    taken = await units.run_as_employee(f"fleet-{name}", command, SCREENSHOT_TIMEOUT_S)
    if taken.status:
        raise Refusal(f"the screenshot failed: {taken.errors.strip()[-300:]}")
    return str(path)


async def start(host: Host) -> None:
    if not desktop.is_installed():
        return
    # A session does not outlive the daemon that started it, so neither does its recording.
    await units.stop(f"{UNIT_PREFIX}*")
    recorder = Recorder(host)
    host.sessions.on_start(recorder.on_start)
    host.sessions.on_end(recorder.on_end)
    host.link.on_call(RecordTakeOver, recorder.record_take_over)
    host.spawn(recorder.deliver())
    description = "Save a picture of your desktop, kept until the session ends. Gives its path."
    host.add_tool(Tool("screenshot", description, NoArguments, screenshot, desktop.TOOL_GROUP))


part = Part(start)
