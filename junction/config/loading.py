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
    """Load a config. Without a path, the settings are the defaults."""
    sources = Sources()
    if path is None:
        sources.texts[workspace] = "{}"
    root = Document(path or workspace, sources).root
    settings = build_settings(lambda key: root[key], path, workspace)
    _raise_problems(sources)
    return settings


def load(
    path: Path, config_path: Path | None, workspace: Path, sources: Sources | None = None
) -> tuple["Recipe | None", Settings]:
    """Load any file. The recipe is None if the file is a config."""
    from junction.config.build.recipe import build_recipe

    sources = sources or Sources()
    root = Document(path, sources).root
    is_recipe = "steps" in root
    if not is_recipe:
        root.refuse_keys(
            {"inputs", "output", "error", "env", "drills"},
            "has an effect only in a recipe, and this file has no `steps`",
        )
        config_path = path
    config = None
    if config_path and config_path != path:
        config = Document(config_path, sources).root

    def top_level_field(key: str) -> Field:
        """A key that the recipe has goes before the same key of the config."""
        if config is None or key in root:
            return root[key]
        return config[key]

    settings = build_settings(top_level_field, config_path, workspace)
    recipe = build_recipe(root, config, settings)
    _raise_problems(sources)
    if not is_recipe:
        return None, settings
    return recipe, settings


def _raise_problems(sources: Sources) -> None:
    if sources.problems:
        raise InvalidFile(sources.problems)
