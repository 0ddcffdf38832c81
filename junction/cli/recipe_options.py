"""What the commands that take a recipe share."""

import glob
from pathlib import Path

import click

from junction.cli.common import config_path, without_collecting
from junction.config.locating import built_in_recipes, find_recipe
from junction.config.read.document import Sources
from junction.runner.request import Request, load_recipe


def complete_recipe(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    """The built-in recipes, files and folders that a shell offers for a name that the user has begun to type."""
    names = list(built_in_recipes())
    for path in glob.glob(glob.escape(begun) + "*"):  # noqa: PTH207
        if Path(path).is_dir():
            names.append(f"{path}/")
        elif path.endswith((".yaml", ".yml", ".json")):
            names.append(path)
    return [name for name in names if name.startswith(begun)]


@without_collecting()
def load(name: str, workspace: Path) -> Request:
    """Find and load a recipe, as a request that has no inputs yet."""
    sources = Sources(may_fetch=True)
    folder = Path.cwd() if Path(name).is_file() else workspace
    path = find_recipe(name, folder, may_fetch=True)
    recipe, settings = load_recipe(path, config_path(workspace), workspace, sources)
    return Request(recipe, settings, sources, {}, workspace)
