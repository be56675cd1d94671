"""What the image's desktop offers."""

from pathlib import Path

from core.link.work import ToolServer

TOOL_GROUP = "desktop"
GRAB = ("ffmpeg", "-nostdin", "-loglevel", "error", "-y", "-f", "x11grab")
DISPLAY = ("-i", ":0")

# By page structure only: nothing that runs scripts or reads cookies, storage or request headers.
_BROWSER_TOOLS = (
    "navigate navigate_back snapshot click hover drag type press_key fill_form select_option"
    " file_upload handle_dialog wait_for tabs resize take_screenshot console_messages close"
)
BROWSER = ToolServer(
    name="browser",
    command=["/usr/local/bin/browser-tools"],
    tools=[f"browser_{tool}" for tool in _BROWSER_TOOLS.split()],
)


def is_installed() -> bool:
    return Path("/usr/bin/Xtigervnc").exists()
