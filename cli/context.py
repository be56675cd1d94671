from pathlib import Path
from typing import Annotated

import typer

from cli.asking import read_secret
from cli.contexts import context_names, editing_contexts, make_context, overrides, read_contexts
from cli.output import Format, Output, say, show_list

app = typer.Typer(no_args_is_help=True)

ContextName = Annotated[str, typer.Argument(autocompletion=context_names)]


def _say_selected(url: str) -> None:
    unless = f", once you unset {' and '.join(overrides())}" if overrides() else ""
    say(f"Commands now go to {url}{unless}.")


@app.command()
def add(
    name: str,
    url: Annotated[str, typer.Option(help="https://NAME, or unix:PATH.")],
    ca: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The controller's ca.pem.")
    ] = None,
) -> None:
    """Add a controller and select it. The token is read from standard input."""
    context = make_context(url, read_secret("Token"), ca)
    with editing_contexts() as contexts:
        contexts.require_free(name, context.url)
        contexts.select_new(name, context)
    _say_selected(context.url)


@app.command()
def use(name: ContextName) -> None:
    """Send commands to this controller."""
    with editing_contexts() as contexts:
        url, contexts.selected = contexts.named(name).url, name
    _say_selected(url)


@app.command("list")
def list_contexts(output: Output = Format.TABLE) -> None:
    """List the known controllers."""
    contexts = read_contexts()
    rows = [
        {"name": name, "selected": name == contexts.selected, "url": context.url}
        for name, context in contexts.known.items()
    ]
    show_list(rows, ["name", "selected", "url"], output, "No contexts; see `fleet context add`.")


@app.command()
def remove(name: ContextName) -> None:
    """Forget a controller and its token."""
    with editing_contexts() as contexts:
        contexts.named(name)
        contexts.forget(name)
    say(f"Forgot {name}. Its token works until it is revoked.")
