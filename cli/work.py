"""What the commands about an employee's work have in common."""

from pathlib import Path
from typing import Annotated, Any

import typer
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from cli import api
from core.errors import Refusal

MAX_FILE_BYTES = 1024 * 1024
LONG_POLL_S = 30

TextFile = Annotated[Path, typer.Argument(metavar="FILE", help="UTF-8 text; - for standard input.")]


def employee_path(name: str, *below: str) -> str:
    return "/".join(["/employees", api.segment(name), *below])


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def read_text(path: Path) -> str:
    with open(0 if str(path) == "-" else path, "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise Refusal(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refusal(f"{path} is not UTF-8 text (at byte {error.start}); save it so") from None
    if "\0" in text:
        raise Refusal(f"{path} is not UTF-8 text (it holds a NUL); save it so")
    return text


def poll(path: str, **query: Any) -> Any:
    """One long poll, which outlasts a restart of the controller."""
    patiently = Retrying(
        retry=retry_if_exception_type(api.Unreachable),
        stop=stop_after_delay(LONG_POLL_S + api.RESTART_PATIENCE_S),
        wait=wait_fixed(0.5),
        reraise=True,
    )
    return patiently(api.get, path, wait_s=LONG_POLL_S, **query)
