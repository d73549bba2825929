"""`anymetal lsp`"""

from typing import Annotated

import typer

from anymetal.core.errors import DeviceError

_EXTRA = ("pygls", "lsprotocol", "tree_sitter", "tree_sitter_cpp")


def lsp(
    _: Annotated[bool, typer.Option("--stdio", help="The default. Some editors pass it.")] = False,
) -> None:
    """Run the language server, on standard input and output. An editor starts it.

    Include paths and defines come from the nearest .anymetal.json above a source.

    \b
    Example:
      anymetal lsp --stdio
    """
    try:
        from anymetal.lsp.server import serve
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _EXTRA:
            raise
        advice = "run `pip install '.[lsp]'` in anymetal's checkout"
        raise DeviceError(f"the language server needs the lsp extra ({error.name} is missing): {advice}") from None
    raise typer.Exit(serve())
