"""The commands with which a user starts out: `init`, `setup` and `completion`."""

from pathlib import Path

import click
from click.shell_completion import get_completion_class

from junction import files
from junction.agents import NONE_INSTALLED
from junction.cli.common import config_option, say, warn
from junction.cli.hub.options import hub_url, port_option
from junction.config.addresses import base_url
from junction.config.build.settings import installed_clis, known_clis
from junction.config.invite import parse_invite
from junction.config.lookup import CONFIG_NAMES
from junction.config.read import schema
from junction.errors import UsageError

_CONFIG = """\
# yaml-language-server: $schema=.junction/schema.json
# To renew that schema for your editor: junction schema > .junction/schema.json

# In order of preference. When one fails in mid-task, the next takes over.
agents:{agents}
  # - name: spare  # The same CLI on another key.
  #   cli: claude
  #   model: sonnet
  #   env:
  #     ANTHROPIC_API_KEY: {{from_file: ~/.secrets/spare-key}}

# Wait out a throttle or an overload, and switch on anything else.
decision_gate: {{type: classifier}}
"""


@click.command("init")
def init_command() -> None:
    """Write a junction.yaml with the agent CLIs that are installed.

    \b
    Example:
      junction init
    """
    for name in CONFIG_NAMES:
        if Path(name).exists() or Path(name).is_symlink():
            raise UsageError(f"{name} exists already, and is left as it is")
    clis = installed_clis()
    own_folder = files.make_folder(Path.cwd() / files.OWN_FOLDER)
    (own_folder / "schema.json").write_text(schema.source(), encoding="utf-8")
    config = Path(CONFIG_NAMES[0])
    config.write_text(_CONFIG.format(agents=_agents_yaml(clis)), encoding="utf-8")
    if clis:
        say(f'wrote {config} with {", ".join(clis)}. Try: junction ask "What is this project?"')
    else:
        say(f"wrote {config}")
        warn(NONE_INSTALLED)


def _agents_yaml(clis: list[str]) -> str:
    """What follows `agents:` in a new config."""
    if not clis:
        return " [] # Remove the [] to add one."
    return "".join(f"\n  - name: {cli}\n    cli: {cli}" for cli in clis)


@click.command("setup")
@click.argument("cli", type=click.Choice(known_clis()))
@click.option("--user", is_flag=True, help="For all your projects, not just this one. Codex is always set up so.")
@click.option("--remove", is_flag=True, help="Take it out again.")
@click.option("--url", help="The hub. Default: the one that `junction serve` runs on this machine.")
@port_option
@config_option
def setup_command(cli: str, user: bool, remove: bool, url: str | None, port: int | None) -> None:
    """Connect an agent CLI to the lasting hub, so that mail wakes it. Its other settings stay as they are.

    \b
    Example:
      junction setup claude
      junction serve
    """
    from junction.interactive.setup import connect

    address = hub_url(url, port)
    if parse_invite(address) and not remove:
        raise UsageError(
            "an invite is a secret, so it is not written to a config; use `junction bridge` for such a hub"
        )
    project = None if user else Path.cwd()
    if remove:
        for line in connect(cli, project, url=None):
            say(line)
        return
    for line in connect(cli, project, url=f"{base_url(address)}/mcp"):
        say(line)
    say(f"Start the hub with `junction serve`, and then restart {cli}.")


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion_command(shell: str) -> None:
    """Print the script that completes commands, recipes and runs in a shell.

    \b
    Example, for ~/.bashrc:
      eval "$(junction completion bash)"
    """
    completion_class = get_completion_class(shell)
    assert completion_class is not None
    root_command = click.get_current_context().find_root().command
    completion = completion_class(root_command, {}, "junction", "_JUNCTION_COMPLETE")
    say(completion.source())
