"""`init`, `setup` and `completion`."""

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
    if existing := next((name for name in CONFIG_NAMES if Path(name).exists() or Path(name).is_symlink()), None):
        raise UsageError(f"{existing} exists already, and is left as it is")
    found = installed_clis()
    agents = "".join(f"\n  - name: {cli}\n    cli: {cli}" for cli in found) or " [] # Remove the [] to add one."
    (files.make_folder(Path.cwd() / files.OWN_FOLDER) / "schema.json").write_text(schema.source(), encoding="utf-8")
    Path(CONFIG_NAMES[0]).write_text(_CONFIG.format(agents=agents), encoding="utf-8")
    say(
        f"wrote {CONFIG_NAMES[0]}"
        + (f' with {", ".join(found)}. Try: junction ask "What is this project?"' * bool(found))
    )
    if not found:
        warn(NONE_INSTALLED)


@click.command("setup")
@click.argument("cli", type=click.Choice(known_clis()))
@click.option("--user", is_flag=True, help="For all your projects, not just this one. Codex is always set up so.")
@click.option("--remove", is_flag=True, help="Take it out again.")
@click.option("--url", help="The hub. Default: the one that `junction serve` runs on this machine.")
@port_option
@config_option
def setup_command(cli: str, user: bool, remove: bool, url: str | None, port: int | None) -> None:
    """Connect an agent CLI to the lasting hub. Everything else in its config stays as it is.

    \b
    Example:
      junction setup claude
      junction serve
    """
    from junction.interactive.setup import connect

    if parse_invite(address := hub_url(url, port)) and not remove:
        raise UsageError(
            "an invite is a secret, so it is not written to a config; use `junction bridge` for such a hub"
        )
    for line in connect(cli, None if user else Path.cwd(), None if remove else f"{base_url(address)}/mcp"):
        say(line)
    if not remove:
        say(f"Start the hub with `junction serve`, and then restart {cli}.")


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion_command(shell: str) -> None:
    """Print the script that completes commands, recipes and runs in a shell.

    \b
    Example, for ~/.bashrc:
      eval "$(junction completion bash)"
    """
    completion = get_completion_class(shell)
    assert completion is not None
    say(completion(click.get_current_context().find_root().command, {}, "junction", "_JUNCTION_COMPLETE").source())
