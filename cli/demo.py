"""fleet demo"""

import signal
import sys

import typer
from rich.console import Console

from lab.demo.show import play

app = typer.Typer()


@app.command()
def demo() -> None:
    """Tour the product in a lab of its own, which is removed afterwards."""
    # So that these tidy up as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    play(Console(highlight=False, soft_wrap=True))
