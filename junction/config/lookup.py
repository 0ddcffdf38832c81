"""Finding the config."""

import os
from pathlib import Path

from junction.files import up_to_repository_root

CONFIG_NAMES = ("junction.yaml", "junction.yml", "junction.json")


def absolute(path: str | Path) -> Path:
    """The absolute path, without `..`. Links are kept: a linked config means the folder in which the user put it."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def find_config(given: str | None, start: Path) -> Path | None:
    """The config that the user has named, or else the nearest one in the repository, or else the user's own."""
    named = given or os.environ.get("JUNCTION_CONFIG")
    if named:
        return absolute(named)
    nearest = _config_in(up_to_repository_root(start))
    if nearest:
        return nearest
    import platformdirs

    return _config_in([platformdirs.user_config_path("junction", appauthor=False)])


def _config_in(folders: list[Path]) -> Path | None:
    for folder in folders:
        for name in CONFIG_NAMES:
            path = folder / name
            if path.is_file():
                return path
    return None
