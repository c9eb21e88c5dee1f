"""The `seatrial` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import json
import sys
from typing import Annotated

import typer

from seatrial.cli import bundle, burn, campaigns, compare, doctor, hpl, measure, setup, transfer, waive
from seatrial.node.streams import forgive_lost_readers
from seatrial.pipeline.caches import keep_caches_writable

_INTERRUPTED = 130

app = typer.Typer(
    help="Checked, reproducible benchmarks and burn-in for GPU and CPU machines.",
    epilog="Exit codes: 0 pass, 1 fail, 2 bad usage or input, 3 incomplete.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(campaigns.run)
app.command()(measure.measure)
app.command()(burn.burn)
app.command()(hpl.hpl)
app.command()(campaigns.report)
app.command()(compare.compare)
app.command()(compare.reference)
app.command()(waive.waive)
app.add_typer(bundle.app, name="bundle")
app.command("import")(transfer.import_files)
app.command()(transfer.export)
app.command()(setup.init)
app.command("list")(setup.list_workloads)
app.command()(doctor.doctor)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print("seatrial", version("seatrial"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    keep_caches_writable()


def main() -> None:
    forgive_lost_readers()
    try:
        app(prog_name="seatrial")
    except SystemExit as end:
        sys.exit(3 if end.code == _INTERRUPTED else end.code)
    except Exception as error:
        from seatrial.model.base import InputError, describe

        print(describe(error), file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"error": describe(error)}))
        # Python's own exit code for a crash is 1, which here would say that the hardware failed.
        sys.exit(2 if isinstance(error, InputError | OSError) else 3)
    finally:
        gc.freeze()  # or Python would spend seconds taking a large store apart before it exits
