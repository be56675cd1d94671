from pathlib import Path
from typing import Annotated

import typer

from cli.contexts import editing_contexts, make_context, read_contexts
from cli.output import Format, Output, read_secret, say, show_list

app = typer.Typer(no_args_is_help=True)

ContextName = Annotated[str, typer.Argument(autocompletion=lambda: list(read_contexts().known))]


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
        contexts.known[name], contexts.selected = context, name
    say(f"Commands now go to {context.url}.")


@app.command()
def use(name: ContextName) -> None:
    """Send commands to this controller."""
    with editing_contexts() as contexts:
        say(f"Commands now go to {contexts.named(name).url}.")
        contexts.selected = name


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
        del contexts.known[name]
        if contexts.selected == name:
            contexts.selected = None
