"""The command group, and the turning of errors into messages and exit statuses."""

import atexit
import gc
import logging
import os
import sys
import warnings
from typing import Any, NoReturn

import click

from frcnn_tools.errors import FrcnnError, SettingError, printable

from .anchors import anchors
from .check import check
from .convert import convert
from .export import export
from .minibatch import minibatch
from .model import model
from .options import example
from .propose import propose
from .recall import recall
from .roidb import roidb
from .visualize import visualize


class _WrongUsage(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SettingError as error:
            raise _WrongUsage(printable(str(error))) from None
        except FrcnnError as error:
            raise click.ClickException(printable(str(error))) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{where}{error.strerror or error}")) from None
        except MemoryError:
            raise click.ClickException("out of memory; try fewer --workers or smaller images") from None


@click.group(
    cls=_Commands,
    commands=[propose, minibatch, visualize, roidb, check, anchors, recall, convert, export, model],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True},
    epilog=example("frcnn propose images/", "frcnn visualize --open"),
)
@click.version_option(package_name="frcnn")
def frcnn() -> None:
    """Region proposals and Faster R-CNN training minibatches, on a CPU.

    Exit status: 0 all done; 1 failed, or finished with inputs skipped; 2 wrong usage.
    """


def _exit_at_once(status: int) -> NoReturn:
    """Python would free every object first and, after Ctrl-C, wait for workers whose one call can take a minute."""
    atexit._run_exitfuncs()
    try:
        sys.stderr.flush()
        sys.stdout.flush()
    except OSError:
        status = status or 1
    os._exit(status)


def main() -> None:
    # Our workers already fill the cores, and these libraries read their settings when imported.
    for name, value in (("OPENCV_FOR_THREADS_NUM", "1"), ("OPENBLAS_NUM_THREADS", "1"), ("OPENCV_LOG_LEVEL", "OFF")):
        os.environ.setdefault(name, value)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # for the download of `model train --from imagenet`
    # A large dataset is millions of objects that stay alive, which the collector would go through again and again.
    gc.set_threshold(100_000)
    # What these would say about a bad file, we say ourselves, with the file's name.
    warnings.filterwarnings("ignore", module="PIL")
    logging.basicConfig(level=logging.CRITICAL)
    # A file's name may hold bytes that are not text.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = 0
    try:
        frcnn(prog_name="frcnn")
    except SystemExit as ending:
        status = int(ending.code or 0)
    _exit_at_once(status)
