"""Making a check in a worktree see the task's code, where what is installed leads back to the workspace's.

That is so with an editable Python install, with a package that npm has linked, and with a folder on a search path.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from junction import scratch
from junction.snapshots.snapshot import Changes

_HOOK = Path(__file__).with_name("python_hook") / "sitecustomize.py"
_IGNORES_VARIABLES = re.compile(r"\b(?:python[\d.]*|py)(?:\s+-[^cm\W]+)*\s+-[^cm\W]*[IE]|\benv\s+-i\b")
_REPLACES_THE_PATH = re.compile(r"\bunset +PYTHONPATH\b|\bPYTHONPATH *:?= ?(?!\S*\$[{(]?PYTHONPATH)(\S*)")
_TASK_FILES = {"make": "Makefile", "just": "justfile", **dict.fromkeys(("npm", "pnpm", "yarn"), "package.json")}
_SITE_FOLDERS = ("lib/python*/site-packages", "Lib/site-packages")
_EDITABLE_RECORDS = ("*.pth", "*.egg-link", "__editable__*.py")


class Redirection:
    def __init__(self, root: Path, tree: Path, changes: Changes, env: Mapping[str, str], folder: Path) -> None:
        self._root, self._tree, self._changes, self._env, self._folder = root, tree, changes, env, folder
        self.variables: dict[str, str] = {}

    def why_it_saw_other_code(self, command: str) -> str | None:
        """After a check that has passed."""
        scripts = command
        if not (self._folder / "python/python-was-redirected").exists():
            scripts = "\n".join([command, *self._scripts_of(command)])
        if not (_IGNORES_VARIABLES.search(scripts) or _REPLACES_THE_PATH.search(scripts)):
            return None
        for record, source in self._editable_installs(scripts):
            is_changed = any(_may_be_imported(Path(path), Path(source)) for path in self._changes)
            if is_changed and (cause := _shuts_out_the_hook(scripts, source, is_a_package=record.suffix == ".py")):
                return (
                    f"{record} makes Python import the workspace's files and not the task's, and `{cause}` "
                    "keeps junction from changing that. Leave that out of `verify`, or have it install the project "
                    "in the worktree"
                )
        return None

    def set_up(self, cleaning: ExitStack) -> None:
        for name, value in self._env.items():
            if name.endswith("PATH") or name in ("PERL5LIB", "RUBYLIB"):
                self._redirect_search_path(name, value)
        self._redirect_programs()
        self._redirect_python()
        for modules in self._module_folders():
            for link, target in self._links_in(modules):
                stand_in = target if target.exists() else self._deleted_package()
                self._link(self._tree / "node_modules" / link.relative_to(modules), stand_in, cleaning)

    def _scripts_of(self, command: str) -> Iterator[str]:
        for word in re.findall(r"[\w./-]+", command):
            if word in _TASK_FILES or word.endswith(".sh"):
                with suppress(OSError):
                    yield (self._tree / _TASK_FILES.get(word, word)).read_text(encoding="utf-8", errors="replace")

    def _counterpart(self, path: Path) -> Path | None:
        """The worktree's own. There is none of what git ignores."""
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self._tree) or not real.is_relative_to(self._root):
            return None
        inner = real.relative_to(self._root)
        is_deleted = inner.as_posix() in self._changes or (inner / "package.json").as_posix() in self._changes
        return self._tree / inner if is_deleted or (self._tree / inner).exists() else None

    def _redirect_search_path(self, name: str, value: str) -> None:
        folders = []
        for folder in value.split(os.pathsep):
            counterpart = Path(folder).is_absolute() and self._counterpart(Path(folder))
            folders += [str(counterpart), folder] if counterpart else [folder]
        if os.pathsep.join(folders) != value:
            self.variables[name] = os.pathsep.join(folders)

    def _redirect_programs(self) -> None:
        """As `npm link` puts on PATH."""
        path, programs = self.variables.get("PATH") or self._env.get("PATH", ""), self._folder / "programs"
        for folder in path.split(os.pathsep):
            for link, target in self._links_in(Path(folder)):
                programs.mkdir(exist_ok=True)
                with suppress(FileExistsError):
                    (programs / link.name).symlink_to(target)
                self.variables["PATH"] = f"{programs}{os.pathsep}{path}"

    def _redirect_python(self) -> None:
        deleted = [path for path, change in self._changes.items() if change.after is None]
        hook = self._folder / "python"
        hook.mkdir()
        shutil.copy(_HOOK, hook)
        settings = hook / "redirection.json"
        settings.write_text(json.dumps({"root": str(self._root), "tree": str(self._tree), "deleted": deleted}))
        earlier = self.variables.get("PYTHONPATH") or self._env.get("PYTHONPATH")
        self.variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(hook), earlier]))

    def _deleted_package(self) -> Path:
        """Node would go past a dead link, and find the workspace's package. One that exports nothing stops it."""
        package = self._folder / "deleted-package"
        package.mkdir(exist_ok=True)
        (package / "package.json").write_text('{"exports": {}}')
        return package

    def _module_folders(self) -> list[Path]:
        """Where Node looks once it has left the worktree."""
        on_the_way_up = [folder / "node_modules" for folder in self._tree.parents]
        return [*on_the_way_up, *map(Path, filter(None, self._env.get("NODE_PATH", "").split(os.pathsep)))]

    def _links_in(self, folder: Path) -> Iterator[tuple[Path, Path]]:
        """Those that lead into the workspace, each with the worktree's counterpart of its target."""
        with suppress(OSError):
            for entry in os.scandir(folder):
                if entry.is_symlink():
                    if target := self._counterpart(Path(entry.path)):
                        yield Path(entry.path), target
                elif entry.name.startswith("@") or entry.name == ".bin":
                    yield from self._links_in(Path(entry.path))

    def _link(self, link: Path, target: Path, cleaning: ExitStack) -> None:
        """For as long as the check runs, or it could land."""
        for folder in reversed(link.parents):
            if not folder.exists():
                folder.mkdir()
                cleaning.callback(_remove_quietly, folder)
        if link.is_symlink() and self._counterpart(link) == target:
            link.unlink()  # The agent has linked the workspace's.
        if not os.path.lexists(link) and link.parent.resolve().is_relative_to(self._tree):
            link.symlink_to(target)
            cleaning.callback(_remove_quietly, link)

    def _editable_installs(self, command: str) -> Iterator[tuple[Path, str]]:
        """Each file that leads a Python into the workspace, and the folder there."""
        programs = [*self._env.get("PATH", "").split(os.pathsep), *re.findall(r"(/[^\n]*?/bin)/python", command)]
        prefixes = dict.fromkeys([*(Path(folder).parent for folder in programs), self._root / ".venv"])
        sites = (site for prefix in prefixes for pattern in _SITE_FOLDERS for site in prefix.glob(pattern))
        for record in (path for site in sites for pattern in _EDITABLE_RECORDS for path in site.glob(pattern)):
            text = record.read_text(encoding="utf-8", errors="replace")
            if found := re.search(rf"{re.escape(str(self._root))}(?:[/\\]([^'\"\r\n]*))?(?=['\"\r\n]|$)", text):
                yield record, (found[1] or ".").removesuffix("/__init__.py")


@contextmanager
def redirecting(root: Path, tree: Path, changes: Changes, env: Mapping[str, str]) -> Iterator[Redirection]:
    with scratch.folder() as folder, ExitStack() as cleaning:
        redirection = Redirection(root, tree.resolve(), changes, env, folder)
        redirection.set_up(cleaning)
        yield redirection


def _may_be_imported(path: Path, source: Path) -> bool:
    """An install of the whole workspace does not make its documents code."""
    is_inside = path.is_relative_to(source) or path.with_suffix("") == source
    return is_inside and (source != Path() or path.suffix == ".py")


def _shuts_out_the_hook(scripts: str, source: str, *, is_a_package: bool) -> str | None:
    """The words that do. A `PYTHONPATH` that names the source folder needs no hook."""
    if found := _IGNORES_VARIABLES.search(scripts):
        return found[0]
    for found in _REPLACES_THE_PATH.finditer(scripts):
        given = re.sub(r"""\$[{(]?(?:PWD|pwd|CURDIR)[})]?""", ".", found[1] or "")
        folders = [Path(folder) for folder in given.strip("'\"").split(os.pathsep) if folder]
        # A finder's record names the package, and a path's record the folder that holds it.
        holder = Path(source).parent if is_a_package else Path(source)
        if holder not in folders:
            return found[0]
    return None


def _remove_quietly(path: Path) -> None:
    """The check may have installed something in its place."""
    with suppress(OSError):
        if path.is_symlink():
            path.unlink()
        else:
            path.rmdir()
