"""The `anymetal` command. Each verb imports what it needs when it runs, which keeps `--help` quick."""

import io
import os
import sys
from typing import Annotated

import typer

import anymetal
from anymetal.cli import bench, fleet, lsp, spellings
from anymetal.cli.bench import compare, load, selftest
from anymetal.cli.host import devices, doctor, update
from anymetal.cli.kernels import check, compile_files, debug, diff, list_kernels, profile, run, schema, test, tune
from anymetal.cli.ops import routes, search
from anymetal.cli.plugins import added_verbs, managing
from anymetal.cli.shared.messages import exit_status, print_error
from anymetal.plugins import active as plugins

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("devices")(devices.devices)
app.command("doctor")(doctor.doctor)
app.command("list")(list_kernels.list_kernels)
app.command("compile")(compile_files.compile_files)
app.command("run")(run.run)
app.command("check")(check.check)
app.command("schema")(schema.schema)
app.command("profile")(profile.profile)
app.command("debug")(debug.debug)
app.command("test")(test.test)
app.command("tune")(tune.tune)
app.add_typer(routes.app, name="routes")
app.command("search")(search.search)
app.command("diff")(diff.diff)
app.add_typer(bench.app, name="bench")
app.add_typer(fleet.app, name="fleet")
app.command("compare")(compare.compare)
app.command("load")(load.load)
app.command("contend", context_settings={"allow_interspersed_args": False})(load.contend)
app.command("lsp")(lsp.lsp)
app.command("selftest")(selftest.selftest)
app.add_typer(managing.app, name="plugin")
app.command("update")(update.update)
app.command("run reduction", hidden=True)(selftest.run_reduction)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"anymetal {anymetal.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Run unmodified Metal compute kernels on an Apple GPU, an NVIDIA GPU or any CPU.

    Exit status: 0 success, 1 the kernel or a test is at fault, 2 bad usage or input, 3 device or toolchain failure.
    """


def _verbs() -> set[str | None]:
    return {each.name for each in app.registered_commands} | {each.name for each in app.registered_groups}


def main() -> None:
    words = spellings.normalised(sys.argv[1:], bench.VERBS, _verbs())
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")  # Names come from files, in any script.
    plugins.keep_stdout_for_results()
    try:
        added_verbs.run_if_added(sys.argv[1:], _verbs())
        added_verbs.note_hooks_in_timings(words)
        app(words, prog_name="anymetal")
    except anymetal.Error as error:
        print_error(error)
        sys.exit(exit_status(error))
    except MemoryError:
        print("error: out of memory", file=sys.stderr)
        sys.exit(3)
    finally:
        try:
            sys.stdout.flush()
        except BrokenPipeError:  # The reader, such as `head`, has seen enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
