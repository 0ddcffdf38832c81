"""Makes any Python import a worktree's files where an editable install leads it to the workspace's.

It is loaded by the interpreter of a project's check, which may be old. So it uses no recent syntax.
"""

import importlib.machinery
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent
# Beside this file, since a test may hand on `PYTHONPATH` and no other variable.
_SETTINGS = _HERE / "redirection.json"
_GIVEN = json.loads(_SETTINGS.read_bytes())
_ROOT = str(_GIVEN["root"]) + os.sep
_TREE = str(_GIVEN["tree"]) + os.sep
_DELETED = frozenset(_GIVEN["deleted"])


def _in_the_root(path: str) -> str:
    """Its path from the workspace's root, with a last separator. Empty if it is elsewhere."""
    real = os.path.realpath(path) + os.sep
    if real.startswith(_TREE) or not real.startswith(_ROOT):
        return ""
    return real[len(_ROOT) :] or "." + os.sep


def _counterpart(path: str) -> str:
    """The same path in the worktree.

    Empty if the worktree has none. Then it is something that git ignores, such as an installed package.
    """
    inner = _in_the_root(path)
    found = os.path.normpath(_TREE + inner)
    if inner and Path(found).exists():
        return found
    return ""


def _with_counterparts(folders: "list[str]") -> "list[str]":
    """The workspace's stay behind the worktree's, for compiled and generated modules."""
    both = []
    for folder in folders:
        if folder and _counterpart(folder):
            both.append(_counterpart(folder))
        both.append(folder)
        if folder.startswith(_TREE) and Path(_ROOT + folder[len(_TREE) :]).is_dir():
            both.append(_ROOT + folder[len(_TREE) :])
    return list(dict.fromkeys(both))


def _adds_something(folder: str) -> bool:
    """A package's folder in the workspace does only if git ignores some of it. Else it shows what the task deleted."""
    if not _counterpart(folder):
        return True
    inner = _in_the_root(folder).replace(os.sep, "/")
    own = {path.name for path in Path(_counterpart(folder)).iterdir()}
    gone = {path[len(inner) :].split("/")[0] for path in _DELETED if path.startswith(inner)}
    in_the_workspace = {path.name for path in Path(folder).iterdir()}
    return bool(in_the_workspace - own - gone - {"__pycache__"})


class _Redirection:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = self._ask_later_finders(name, path, target)
        if spec is None:
            return None
        folders = spec.submodule_search_locations
        if spec.has_location and spec.origin:
            if _in_the_root(spec.origin).rstrip(os.sep).replace(os.sep, "/") in _DELETED:
                raise ModuleNotFoundError(f"No module named {name!r}, since the task has deleted it", name=name)
            counterpart = _counterpart(spec.origin)
            if counterpart:
                spec = importlib.util.spec_from_file_location(name, counterpart)
        if spec and folders and any(_counterpart(folder) or folder.startswith(_TREE) for folder in folders):
            both = _with_counterparts(list(folders))
            spec.submodule_search_locations = [folder for folder in both if _adds_something(folder)]
        return spec

    def _ask_later_finders(self, name: str, path: Any, target: Any) -> Any:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec:
                    return spec
        return None


def _load_the_hidden_one() -> None:
    """Only the first module of this name is imported, and the system or the project may have another."""
    elsewhere = [folder for folder in sys.path if Path(folder) != _HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.path[:] = _with_counterparts(sys.path)
sys.meta_path.insert(0, _Redirection())
_SETTINGS.with_name("python-was-redirected").touch()
_load_the_hidden_one()
