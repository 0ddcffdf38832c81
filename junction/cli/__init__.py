"""The `junction` command. Each subcommand's module is imported only when it is called."""

import atexit
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click

from junction import __version__
from junction.cli.common import config_option, warn
from junction.errors import EXIT_BUG, EXIT_FAILED, EXIT_INTERRUPTED, JunctionError

_MODULES = {
    "runs.start": ["run", "ask"],
    "runs.resume": ["resume", "approve"],
    "runs.steer": ["steer"],
    "runs.opening": ["open"],
    "conversations": ["continue"],
    "runs.past": ["runs", "show", "logs", "cancel", "clean"],
    "runs.changes": ["diff", "undo"],
    "recipes": ["test", "graph", "recipes"],
    "validate": ["validate", "schema"],
    "failover.active": ["tick", "failback", "status", "switch", "active", "exec"],
    "failover.doctor": ["doctor"],
    "failover.login": ["login"],
    "failover.cron": ["cron"],
    "first_steps": ["init", "setup", "completion"],
    "hub.serve": ["serve"],
    "hub.machines": ["invite", "bridge", "worker"],
    "hub.messages": ["peers", "send", "read", "relay"],
}
"""The commands of each module. The command `NAME` is its function `NAME_command`."""


def _module_of_each_command() -> dict[str, str]:
    modules = {}
    for module, commands in _MODULES.items():
        for command in commands:
            modules[command] = module
    return modules


COMMANDS = _module_of_each_command()


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"{__name__}.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        gc.freeze()  # What has been imported lives on, so a collection need not go through it.
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="junction")
@config_option
def junction() -> None:
    """Run coding agents from a YAML file. When one dies in mid-task, another takes its seat.

    \b
    Examples:
      junction run tour      (a drill, with no key and no network)
      junction ask "Why does the build fail?"
    """


def main() -> NoReturn:
    """The one error boundary: it tells the user's mistake from a bug."""
    # Most of a short command's time goes into imports, whose objects live on and need no collecting.
    gc.set_threshold(50_000, 5, 5)
    _print_in_utf8()
    # Registered first, so that it runs last, once all threads have ended and all other handlers have run.
    code = None
    atexit.register(lambda: _skip_the_teardown(code))
    try:
        code = junction.main(prog_name="junction", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        code = EXIT_INTERRUPTED
    except JunctionError as error:
        warn(str(error))
        code = error.exit_code
    except OSError as error:
        warn(f"{error.filename or 'error'}: {error.strerror or error}")
        code = EXIT_FAILED
    except Exception as error:
        warn(f"junction has a bug ({type(error).__name__}). Please report it, with {_save_traceback()}")
        code = EXIT_BUG
    sys.exit(code)


def _skip_the_teardown(code: int | None) -> None:
    """Python would now free each module and object, which the system does at no cost."""
    if code is None:  # Something else has called `sys.exit`.
        return
    with suppress(OSError, ValueError):  # Python's own exit deals with output that cannot be written.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)


def _print_in_utf8() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: PTH123, SIM115 - the caller has closed it
        stream.reconfigure(encoding="utf-8", errors="replace")
        setattr(sys, name, stream)


def _save_traceback() -> str:
    """Save a redacted report of the current exception, and return the words that tell the user where it is."""
    import traceback

    from junction import files
    from junction.redaction import Redactor

    report = Redactor(os.environ).text(f"junction {__version__}, Python {sys.version}\n{traceback.format_exc()}")
    try:
        log = files.make_folder(files.user_state_folder()) / "bug.log"
        files.replace(log, report)
    except OSError:
        return f"this:\n{report}"
    return f"the file {log}"
