"""`tick`, `failback`, `status`, `switch`, `active` and `exec`."""

from typing import Any

import click

from junction.cli.common import config_option, json_option, say, say_json, say_table, warn
from junction.cli.failover.options import complete, current_settings
from junction.errors import EXIT_FAILED, JunctionError, UsageError
from junction.failover.cron import Pass
from junction.failover.health import HealthTracker
from junction.process import system
from junction.text import clock_time, one_line, suggestion

_EXIT_NOT_EXECUTABLE = 126
_EXIT_NOT_FOUND = 127


def _tracker() -> HealthTracker:
    settings = current_settings()
    if not settings.agents:
        raise UsageError("there are no agents; declare `agents` in junction.yaml, or name the config with -c FILE")
    if settings.state_file is None:
        raise UsageError("with `state_file: null` no agent can be made the active one; remove that key")
    return HealthTracker(settings, warn)


@click.command("tick")
@config_option
def tick_command() -> int:
    """Probe the active agent, and switch to a standby if it is down. For cron.

    \b
    Example:
      junction tick -c /etc/junction/junction.yaml
    """
    tracker = _tracker()
    summary = complete(Pass(tracker).tick())
    if tracker.settings.resume_parked:
        from junction.runner.stored.parked import restart_parked

        resumed = restart_parked(tracker)
        if resumed:
            summary["resumed"] = resumed
    say_json(summary)
    # Cron mails what goes to standard error.
    if "switched_to" in summary:
        warn(f"switched to {summary['active']}")
        return 0
    if "collapse" in summary:
        warn("no agent is up")
    if not summary["active_ok"]:
        return EXIT_FAILED
    return 0


@click.command("failback")
@config_option
def failback_command() -> None:
    """Return to the best healthy agent that is preferred to the active one. For cron.

    \b
    Example:
      junction failback
    """
    agent = complete(Pass(_tracker()).failback())
    say_json({"failed_back_to": agent.name if agent else None})


@click.command("status")
@config_option
@json_option
def status_command(as_json: bool) -> None:
    """Probe all agents, and show their health and their accounts' quota.

    \b
    Example:
      junction status --json
    """
    from junction.monitor import figures

    tracker = _tracker()
    with_a_quota = {agent.name for agent in tracker.settings.agents if agent.cli}
    status = complete(Pass(tracker).status())
    if as_json:
        say_json(status)
        return
    table = []
    for name, row in status["agents"].items():
        table.append([name, row["status"], row["probe"]["method"], _describe_trouble(row)])
    say_table(table)
    say_table([[name, figures.quota(row["quota"])] for name, row in status["agents"].items() if name in with_a_quota])
    say(f"active: {status['active']}")


def _describe_trouble(row: dict[str, Any]) -> str:
    if not row["kind"]:
        return ""
    trouble = row["kind"]
    if row["rests_until"]:
        trouble += f", resting until {clock_time(row['rests_until'])}"
    return f"{trouble}: {one_line(row['reason'])}"


@click.command("switch")
@click.argument("name", metavar="AGENT")
@click.option("--reason", default="manual", help="Passed to on_switch.")
@click.option("--pin", is_flag=True, help="Keep failback from undoing it.")
@config_option
def switch_command(name: str, reason: str, pin: bool) -> None:
    """Make an agent the active one, and end its rest.

    \b
    Example:
      junction switch codex --pin --reason "trying it for a week"
    """
    tracker = _tracker()
    agent = tracker.settings.agent(name)
    if agent is None:
        known_names = [known.name for known in tracker.settings.agents]
        raise UsageError(f"unknown agent `{name}`{suggestion(name, known_names)}")
    complete(Pass(tracker).switch(agent, reason, pin=pin))
    say(f"active: {name}")


@click.command("active")
@config_option
def active_command() -> None:
    """Print the active agent's name.

    \b
    Example:
      test "$(junction active)" = claude
    """
    say(_tracker().state_file.read().active.name)


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True)
@config_option
def exec_command(command: tuple[str, ...]) -> int:
    """Run a command with the active agent's `env`, its secrets included.

    \b
    Example:
      junction exec -- claude
    """
    tracker = _tracker()
    agent = tracker.state_file.read().active
    try:
        env = complete(tracker.secrets.environment(agent)) | {"JUNCTION_AGENT": agent.name}
    except JunctionError as error:
        raise JunctionError(f"{agent.name}: {error}") from error
    try:
        return system.become(command, env)
    except (OSError, ValueError) as error:
        warn(f"cannot start `{command[0]}`: {getattr(error, 'strerror', error)}")
        if isinstance(error, FileNotFoundError):
            return _EXIT_NOT_FOUND
        return _EXIT_NOT_EXECUTABLE
