"""`test`, `graph` and `recipes`."""

from pathlib import Path

import click

from junction.cli.common import config_option, say, say_table, warn
from junction.cli.recipe_options import complete_recipe, load
from junction.config.locating import built_in_recipes
from junction.config.read.document import Document, Sources
from junction.config.recipe import Drill
from junction.errors import EXIT_FAILED, UsageError
from junction.journal.entries import Entry
from junction.monitor.graph import mermaid
from junction.runner.request import Request
from junction.text import printable


@click.command("test")
@click.argument("names", metavar="RECIPE...", nargs=-1, required=True, shell_complete=complete_recipe)
@config_option
def test_command(names: tuple[str, ...]) -> int:
    """Run a recipe's drills, with scripted agents and commands. No token is spent.

    \b
    Example:
      junction test review
    """
    from junction import process

    process.adopt_orphans()
    requests = [load(name, Path.cwd()) for name in names]
    if not any(request.recipe.drills for request in requests):
        verb = "has" if len(names) == 1 else "have"
        raise UsageError(f"{', '.join(names)} {verb} no `drills`")
    passes = []
    for request in requests:
        if not request.recipe.drills:
            say(printable(f"no drills: {request.recipe.name}"))
        for drill in request.recipe.drills:
            passes.append(_passes(drill, request))
    say(f"{passes.count(True)} passed, {passes.count(False)} failed")
    if not all(passes):
        return EXIT_FAILED
    return 0


def _passes(drill: Drill, request: Request) -> bool:
    """Play the drill, and print how it went."""
    from junction.drills import play
    from junction.monitor.lines import Narrator

    entries: list[Entry] = []
    faults = play(drill, request, entries.append)
    title = f"{request.recipe.name}: {drill.name}"
    if not faults:
        say(printable(f"ok: {title}"))
        return True
    say(printable("\n  ".join([f"FAILED: {title}", *faults])))
    for line in filter(None, map(Narrator().line, entries)):
        warn(f"    {line}")
    return False


@click.command("graph")
@click.argument("name", metavar="RECIPE", shell_complete=complete_recipe)
@config_option
def graph_command(name: str) -> None:
    """Draw a recipe as a Mermaid flowchart.

    \b
    Example:
      junction graph implement > implement.mmd
    """
    say(mermaid(load(name, Path.cwd()).recipe))


@click.command("recipes")
@click.argument("name", metavar="[NAME]", required=False, type=click.Choice(list(built_in_recipes())))
def recipes_command(name: str | None) -> None:
    """List the built-in recipes, or print one to start your own from.

    \b
    Examples:
      junction recipes
      junction recipes review > my-review.yaml
    """
    paths = built_in_recipes()
    if name:
        say(paths[name].read_text(encoding="utf-8").rstrip())
    else:
        say_table([[name, Document(path, Sources()).root.get("description")] for name, path in paths.items()])
