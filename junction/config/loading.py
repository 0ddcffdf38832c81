"""Loading a config, or a recipe together with the config."""

from pathlib import Path
from typing import TYPE_CHECKING

from junction.config.build.settings import build_settings
from junction.config.read.document import Document, Field, Sources
from junction.config.read.problems import InvalidFile
from junction.config.settings import Settings

if TYPE_CHECKING:
    from junction.config.recipe import Recipe


def load_config(path: Path | None, workspace: Path) -> Settings:
    """Without a path, the defaults."""
    sources = Sources()
    if path is None:
        sources.texts[workspace] = "{}"
    settings = build_settings(Document(path or workspace, sources).root.__getitem__, path, workspace)
    _raise_problems(sources)
    return settings


def load(
    path: Path, config_path: Path | None, workspace: Path, sources: Sources | None = None
) -> tuple["Recipe | None", Settings]:
    """Load any file. The recipe is None if the file is a config."""
    from junction.config.build.recipe import build_recipe

    sources = sources or Sources()
    root = Document(path, sources).root
    if "steps" not in root:
        root.refuse_keys(
            {"inputs", "output", "error", "drills"}, "has an effect only in a recipe, and this file has no `steps`"
        )
        config_path = path
    config = Document(config_path, sources).root if config_path and config_path != path else None

    def top(key: str) -> Field:
        return (root if config is None or key in root else config)[key]

    settings = build_settings(top, config_path, workspace)
    recipe = build_recipe(root, config, settings)
    _raise_problems(sources)
    return recipe if "steps" in root else None, settings


def _raise_problems(sources: Sources) -> None:
    if sources.problems:
        raise InvalidFile(sources.problems)
