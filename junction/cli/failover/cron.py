"""The `cron` command, which prints a schedule for cron, systemd or the Task Scheduler."""

import shlex
import sys
from subprocess import list2cmdline

import click

from junction.cli.common import config_option, say
from junction.cli.failover.options import current_settings
from junction.config.settings import Settings
from junction.errors import UsageError
from junction.failover import schedule
from junction.text import one_line

MINUTES = 5
_PASSES = ("tick", "failback")
_LONGEST_LINE = 990
"""The common cron programs cut a command at about 1,000 characters."""


@click.command("cron")
@click.option("--systemd", is_flag=True, help="Print a user service and its timer.")
@click.option("--windows", is_flag=True, help="Print commands for the Task Scheduler.")
@config_option
def cron_command(systemd: bool, windows: bool) -> None:
    """Print a schedule that runs tick and failback every five minutes.

    \b
    Example:
      (crontab -l; junction cron) | crontab -
    """
    settings = current_settings()
    if settings.config_path is None:
        raise UsageError("a schedule needs a config; write junction.yaml, or name one with -c FILE")
    # -P, or a folder named junction in cron's working directory would be imported instead.
    junction = [sys.executable, "-P", "-m", "junction", "--config", str(settings.config_path)]
    commands = [[*junction, name] for name in _PASSES]
    if any("\n" in word for word in (*junction, *schedule.environment().values())):
        raise UsageError("a schedule cannot hold a path with a line break in it")
    if windows:
        for command in commands:
            say(_scheduled_task(command))
        return
    text = _systemd(commands) if systemd else _short_crontab(commands, settings)
    for lack in schedule.lacks(settings):
        say(f"# {one_line(lack, 500)}")
    say(text)


def _scheduled_task(command: list[str]) -> str:
    task = ["schtasks", "/Create", "/F", "/TN", f"junction {command[-1]}", "/SC", "MINUTE", "/MO", str(MINUTES)]
    return list2cmdline([*task, "/TR", list2cmdline(command)])


def _short_crontab(commands: list[list[str]], settings: Settings) -> str:
    """The lines have the user's whole PATH if that fits, and otherwise only the folders that are needed."""
    whole = schedule.environment()
    for variables in (whole, whole | {"PATH": schedule.shortest_path(settings)}):
        text = _crontab(commands, variables)
        if all(len(line.encode()) <= _LONGEST_LINE for line in text.split("\n")):
            return text
    raise UsageError(f"its lines would be over cron's limit of {_LONGEST_LINE} characters; use --systemd")


def _crontab(commands: list[list[str]], environment: dict[str, str]) -> str:
    def quoted(word: str) -> str:
        # Cron reads % as a line break. Outside the quotes, \% is a plain % to cron and to the shell alike.
        return r"\%".join(map(shlex.quote, word.split("%")))

    variables = " ".join(f"{name}={quoted(value)}" for name, value in environment.items())
    lines = []
    for command in commands:
        words = " ".join(quoted(word) for word in command)
        lines.append(f"*/{MINUTES} * * * * {variables} {words} >/dev/null")
    return "\n".join(lines)


def _systemd(commands: list[list[str]]) -> str:
    def quoted(word: str) -> str:
        return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'

    variables = " ".join(quoted(f"{name}={value}") for name, value in schedule.environment().items())
    lines = []
    for command in commands:
        words = " ".join(quoted(word) for word in command)
        lines.append("ExecStart=-" + words.replace("$", "$$"))
    starts = "\n".join(lines)
    return f"""\
# ~/.config/systemd/user/junction.service
[Unit]
Description=junction failover

[Service]
Type=oneshot
KillMode=process
Environment={variables}
{starts}

# ~/.config/systemd/user/junction.timer
[Unit]
Description=junction failover, every {MINUTES} minutes

[Timer]
OnCalendar=*:0/{MINUTES}

[Install]
WantedBy=timers.target

# Then: systemctl --user enable --now junction.timer && loginctl enable-linger"""
