"""`run` and `ask`: starting a run."""

from dataclasses import replace
from pathlib import Path

import click

from junction import process, templates
from junction.cli.common import config_option, config_path, json_option, say, say_json, warn, workspace_option
from junction.cli.recipe_options import complete_recipe, load
from junction.cli.runs.options import RunCommand, input_option, text_argument, wait_option
from junction.cli.runs.watching import report, watching, web_option
from junction.config import inputs
from junction.config.recipe import Recipe
from junction.config.settings import ACCESS_LEVELS
from junction.errors import UsageError
from junction.journal.history import History
from junction.runner import run
from junction.runner.request import Request, single_task


@click.command("run", cls=RunCommand, add_help_option=False)
@click.argument("name", metavar="RECIPE", required=False, shell_complete=complete_recipe)
@input_option
@click.option("--dry-run", is_flag=True, help="Show each step, who would take it and its prompt. Run nothing.")
@click.option("--again", is_flag=True, help="Start although the same run is live or parked.")
@wait_option
@web_option
@config_option
@workspace_option
@json_option
@click.option("-h", "--help", "wants_help", is_flag=True, help="Show this, or with a RECIPE its inputs.")
def run_command(
    name: str | None,
    given: tuple[str, ...],
    dry_run: bool,
    again: bool,
    wait: bool | None,
    web: bool,
    workspace: Path,
    as_json: bool,
    wants_help: bool,
) -> int:
    """Run a recipe: a file, the name of a built-in one, or git+URL@REV#PATH.

    Its output goes to standard output, and progress to standard error.

    \b
    Example:
      junction run fix.yaml -i bug="the login page hangs"
    """
    if wants_help and name:
        say(_usage(name, load(name, workspace).recipe))
        return 0
    if wants_help:
        say(click.get_current_context().get_help())
        return 0
    if name is None:
        raise click.UsageError("Name a RECIPE. `junction recipes` lists the built-in ones.")
    request = load(name, workspace)
    request.inputs.update(inputs.bind(request.recipe.inputs, inputs.parse_assignments(given)))
    if dry_run:
        return _preview(request, as_json)
    history = _start(request, wait=wait, web=web, again=again)
    return report(history, as_json)


@click.command("ask", cls=RunCommand)
@click.argument("prompt")
@click.option("--agent", "agents", metavar="NAME", multiple=True, help="Who takes it, in failover order. Default: any.")
@click.option("--access", type=click.Choice(ACCESS_LEVELS[:3]), help="Lower its access. `read` changes nothing.")
@wait_option
@web_option
@config_option
@workspace_option
@json_option
def ask_command(
    prompt: str,
    agents: tuple[str, ...],
    access: str | None,
    wait: bool | None,
    web: bool,
    workspace: Path,
    as_json: bool,
) -> int:
    """Give one task to your agents, with failover. With - as PROMPT, it is read from standard input.

    \b
    Example:
      junction ask --access read "Why does the build fail?"
    """
    text = text_argument(prompt)
    if not text.strip():
        raise UsageError("the prompt is empty")
    keys = {key: value for key, value in (("agent", agents), ("access", access)) if value}
    request = single_task("ask", keys, {"prompt": text}, config_path(workspace), workspace)
    history = _start(request, wait=wait, web=web, again=True)
    return report(history, as_json)


def _start(request: Request, *, wait: bool | None, web: bool, again: bool) -> History:
    process.adopt_orphans()
    with watching(request.workspace, web=web) as listener:
        return run.start(replace(request, wait=wait), listener, again=again)


def _usage(name: str, recipe: Recipe) -> str:
    usage = f"Usage: junction run {name}"
    if recipe.inputs:
        usage += " [-i NAME=VALUE]..."
    lines = [usage, "", recipe.description.strip(), ""]
    for wanted in recipe.inputs.values():
        kind = " | ".join(map(str, wanted.choices)) or wanted.type
        default = "required" if wanted.required else f"default {templates.to_json(wanted.default)}"
        lines.append(f"  {wanted.name} ({kind}, {default})")
        if wanted.description:
            lines.append(f"      {wanted.description}")
    return "\n".join(lines).replace("\n\n\n", "\n").rstrip()


def _preview(request: Request, as_json: bool) -> int:
    from junction.runner.preview import preview

    text = preview(request, warn)
    if as_json:
        steps = {step.id: {"status": "pending", "output": None, "attempts": ()} for step in request.recipe.walk()}
        say_json({"run": None, "status": "pending", "output": text, "error": None, "steps": steps})
    else:
        say(text)
    return 0
