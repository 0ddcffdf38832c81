"""`continue`: carrying on the user's own conversation in another agent."""

import os
import sys
from pathlib import Path

import click

from junction.cli.common import config_option, config_path, say, say_table, warn, workspace_option
from junction.conversations.finding import Conversations
from junction.conversations.handover import Handover
from junction.conversations.story import Story
from junction.errors import UsageError
from junction.interactive.continuing import source
from junction.redaction import Redactor
from junction.text import clock_time


@click.command("continue")
@click.argument("wanted", metavar="[ID]", required=False)
@click.option("--to", metavar="AGENT", help="Who carries on. Default: the best agent that is ready.")
@click.option("--list", "lists", is_flag=True, help="List the conversations in this folder.")
@click.option("--print", "prints", is_flag=True, help="Print the handover, and start nothing.")
@click.option("--headless", is_flag=True, help="Finish the work as a run, with failover, and print the answer.")
@click.option("--wait/--no-wait", default=None, help="With --headless, if all agents rest: wait, or park at once.")
@config_option
@workspace_option
def continue_command(
    wanted: str | None, to: str | None, lists: bool, prints: bool, headless: bool, wait: bool | None, workspace: Path
) -> int:
    """Carry on your latest conversation with Claude Code, Codex, Gemini CLI or OpenCode in another agent.

    \b
    Example, when one has hit its limit:
      junction continue
    """
    if lists + prints + headless > 1:
        raise click.UsageError("Give only one of --list, --print and --headless.")
    if to and (lists or prints):
        raise click.UsageError("--to has no effect beside --list or --print.")
    if wait is not None and not headless:
        raise click.UsageError("--wait and --no-wait have an effect only beside --headless.")
    if lists:
        _list(wanted, workspace)
    elif prints:
        _print(wanted, workspace)
    elif headless:
        return _finish(wanted, to, wait, workspace)
    else:
        return _open(wanted, to, workspace)
    return 0


def _conversations(workspace: Path) -> tuple[Conversations, Redactor]:
    """Without a config, there is no need to load what reads one."""
    config = config_path(workspace)
    if config is None:
        return source.conversations_in(workspace, [], warn), Redactor(os.environ)
    from junction.agents.secrets import Secrets
    from junction.config.loading import load_config

    settings = load_config(config, workspace)
    secrets = Secrets(settings.agents, settings.notify)
    of_agents = [source.store_of(agent, secrets, workspace) for agent in settings.agents]
    return source.conversations_in(workspace, of_agents, warn), secrets.redactor


def _list(wanted: str | None, workspace: Path) -> None:
    conversations, redactor = _conversations(workspace)
    rows = []
    for stored in conversations.of_the_user():
        if (wanted or "") in stored.name:
            topic = source.topic_of(conversations.start(stored).prompt, redactor)
            rows.append([stored.id, stored.store.CLI, clock_time(stored.updated), topic])
    say_table(rows)
    if not rows:
        warn(f"found no conversation of yours in {workspace}")


def _print(wanted: str | None, workspace: Path) -> None:
    conversations, redactor = _conversations(workspace)
    story = Story(conversations, conversations.choose(wanted))
    handover = Handover(story, workspace, redactor)
    for line in source.describe(story, redactor):
        warn(line)
    for part in story.parts:
        state = part.stored.store.state_of(part.stored, workspace)
        if state:
            warn(source.still_open(part, state))
    say(handover.text().removesuffix("\n"))


def _open(wanted: str | None, to: str | None, workspace: Path) -> int:
    from junction.config.loading import load_config
    from junction.interactive import launching
    from junction.interactive.continuing.carrying_on import CarryingOn

    carrying_on = CarryingOn(load_config(config_path(workspace), workspace), wanted, warn)
    if not launching.has_a_terminal():
        raise UsageError(
            "there is no terminal to open an agent on. --print prints the handover, and --headless finishes the work"
        )
    return carrying_on.interactively(to).become()


def _finish(wanted: str | None, to: str | None, wait: bool | None, workspace: Path) -> int:
    from dataclasses import replace

    from junction import process
    from junction.cli.runs.watching import report, watching
    from junction.config.loading import load_config
    from junction.interactive.continuing.carrying_on import CarryingOn
    from junction.runner import run

    request = CarryingOn(load_config(config_path(workspace), workspace), wanted, warn).as_a_run(to)
    if wait is None and sys.stderr.isatty():
        wait = True
    process.adopt_orphans()
    with watching(workspace, web=False) as listener:
        history = run.start(replace(request, wait=wait), listener, again=True)
    return report(history, as_json=False)
