"""`anymetal fleet`"""

import typer

from anymetal.cli.fleet import benchmarks, kernels

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Test, diff, tune or bench on every host of a Dask cluster.\n\n"
    "Each verb takes what it takes on one host. With no --scheduler, a cluster is started on 127.0.0.1, "
    "whose workers count as one host. "
    "A host that lacks the device is shown as not run, and the exit status is 3 if nothing ran or a host was lost.\n\n"
    "\b\nExample:\n  anymetal fleet test examples/suite.json --device cuda --scheduler tcp://127.0.0.1:8786",
)
app.command("test")(kernels.fleet_test)
app.command("diff")(kernels.fleet_diff)
app.command("tune")(kernels.fleet_tune)
app.add_typer(benchmarks.app, name="bench")
