"""The command line: which commands there are, and how each kind of failure ends."""

import ctypes
import gc
import sys
import threading
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from odyssey.diagnostics import SourceError, UsageError, nearest
from odyssey.report.text import format_diagnostic

# Each command's module, imported only when the command is used.
COMMANDS = {
    "tangent": "derive",
    "cotangent": "derive",
    "check": "check",
    "bounds": "bounds",
    "analyze": "analyze",
    "graph": "analyze",
    "cost": "cost",
    "generate": "project_file",
    "library": "library",
    "describe": "library",
    "package": "package",
}
ALIASES = {"adjoint": "cotangent"}

# Passes recurse over the IR, a few frames a level, and structuring GO TOs can nest it deeply.
RECURSION_LIMIT = 100_000
STACK_BYTES = 512 << 20


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        name = ALIASES.get(cmd_name, cmd_name)
        if name not in COMMANDS:
            ctx.fail(f"There is no command {name}.{nearest(name, COMMANDS)}")
        command: click.Command = getattr(import_module(f"odyssey.cli.{COMMANDS[name]}"), name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise  # click ends these well
        except SourceError as error:
            message, status = "\n".join(map(format_diagnostic, error.diagnostics)), 1
        except UsageError as error:
            message, status = f"odyssey: error: {error}", 2
        except OSError as error:
            subject = f"{error.filename}: " if error.filename else ""
            message, status = f"odyssey: error: {subject}{error.strerror or error}", 2
        except Exception as error:
            if ctx.params["traceback"]:
                raise
            message, status = _internal_fault(error), 1
        click.echo(message, err=True)
        ctx.exit(status)


def _internal_fault(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"odyssey: internal error: {type(error).__name__} in {Path(frame.filename).name}, "
        f"line {frame.lineno}: {str(error)[:300]}\n"
        "This is a fault of Odyssey's, not of your program. Please report it, with what "
        "`odyssey --traceback ...` prints."
    )


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="odyssey-ad", message="odyssey %(version)s")
@click.option("--traceback", is_flag=True, help="Show where a fault of Odyssey's own arose.")
def odyssey(traceback: bool) -> None:
    """Automatic differentiation of Fortran.

    \b
    For example:
      odyssey check src --head cost --wrt x --of j --set n=10
      odyssey cotangent src --head cost --wrt x --of j
    """


def main() -> None:
    """Run the command in a thread, which is the portable way to get a large stack."""
    status: str | int | None = 1
    done = threading.Event()

    def work() -> None:
        nonlocal status
        try:
            odyssey(prog_name="odyssey")
        except SystemExit as end:
            status = end.code
        finally:
            done.set()

    # Python maps and unmaps a piece of stack whenever calls cross its end, so start on a large one.
    work.__code__ = work.__code__.replace(co_stacksize=1 << 17)
    gc.set_threshold(4_000_000)  # the IR is many small objects that stay alive
    sys.setrecursionlimit(RECURSION_LIMIT)
    threading.stack_size(STACK_BYTES)
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        done.wait()
        thread.join()  # it may yet have a traceback to print
    except KeyboardInterrupt:  # only this thread gets it, and the other has the cleaning up to do
        interrupt = ctypes.py_object(KeyboardInterrupt)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), interrupt)
        done.wait(timeout=5)
        status = 130
    gc.freeze()  # spares the collection of everything at exit
    sys.exit(status)
