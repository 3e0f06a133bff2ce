"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import logging
import os
import sys
import warnings

import typer

from edge_runtime import process
from edge_runtime.cli import (
    backups,
    edits,
    fleet,
    inspection,
    networks,
    pictures,
    refits,
    service,
    spots,
    status,
    tables,
)
from edge_runtime.cli.options import with_groups
from edge_runtime.cli.output import LogHandler, complain
from edge_runtime.errors import EdgeRuntimeError

app = typer.Typer(
    help="An image classifier that keeps learning where it is installed.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    *(service.demo, pictures.teach, pictures.predict, pictures.evaluate, service.run, status.link),
    *(edits.undo, edits.redo, edits.steps),
    *(edits.relabel, edits.forget, status.examples, edits.classes, edits.region, spots.spots, spots.job),
    *(inspection.strictness, inspection.detail, inspection.mark),
    *(status.status, refits.suspects, refits.refit, refits.window, backups.backup, backups.restore, backups.budget),
    *(status.verify, edits.repair, service.doctor, status.models),
    *(networks.adopt, networks.export, tables.adjust),
):
    app.command("eval" if command is pictures.evaluate else None)(with_groups(command))
app.add_typer(fleet.app, name="fleet")


def main() -> None:
    """Run the command that the arguments name."""
    process.start_quickly()
    # The cores belong to the backbone. BLAS threads would only spin beside it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    # Pillow warns of odd metadata and of large pictures, which are decoded or refused all the same.
    warnings.filterwarnings("ignore", module="PIL")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # In an ASCII locale.
    logging.basicConfig(handlers=[LogHandler()], format="%(message)s")
    try:
        app(prog_name="edge-runtime")
    except (EdgeRuntimeError, OSError) as error:
        complain(f"Error: {error}")
        sys.exit(1)
