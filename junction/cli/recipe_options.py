"""What the commands that take a recipe share."""

import glob
from pathlib import Path

import click

from junction.cli.common import config_path
from junction.config.locating import built_in_recipes, find_recipe
from junction.config.read.document import Sources
from junction.runner.request import Request, load_recipe


def complete_recipe(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    paths = (path + "/" * Path(path).is_dir() for path in glob.glob(glob.escape(begun) + "*"))  # noqa: PTH207
    names = [*built_in_recipes(), *(path for path in paths if path.endswith(("/", ".yaml", ".yml", ".json")))]
    return [name for name in names if name.startswith(begun)]


def load(name: str, workspace: Path) -> Request:
    """Without its inputs."""
    sources = Sources(may_fetch=True)
    path = find_recipe(name, Path.cwd() if Path(name).is_file() else workspace, may_fetch=True)
    return Request(*load_recipe(path, config_path(workspace), workspace, sources), sources, {}, workspace)
