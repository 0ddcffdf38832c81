"""Making a command in a worktree see the task's code, where what is installed leads back to the workspace's.

That is so with an editable Python install, with a package that npm has linked, and with a folder on a search path.
"""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from junction import scratch

_HOOK = Path(__file__).with_name("python_hook") / "sitecustomize.py"
_IGNORES_VARIABLES = re.compile(r"\b(?:python[\d.]*|py)(?:\s+-[^cm\W]+)*\s+-[^cm\W]*[IE]|\benv\s+-i\b")
_REPLACES_THE_PATH = re.compile(r"\bunset +PYTHONPATH\b|\bPYTHONPATH *:?= ?(?!\S*\$[{(]?PYTHONPATH)(\S*)")
_TASK_FILES = {
    "make": "Makefile",
    "just": "justfile",
    "npm": "package.json",
    "pnpm": "package.json",
    "yarn": "package.json",
}
_LINKS_FOLLOWED = 8
_SITE_FOLDERS = ("lib/python*/site-packages", "Lib/site-packages")
_EDITABLE_RECORDS = ("*.pth", "*.egg-link", "__editable__*.py")


class Redirection:
    def __init__(
        self, root: Path, tree: Path, differing: Collection[str], env: Mapping[str, str], folder: Path
    ) -> None:
        self._root = root
        self._tree = tree
        self._differing = differing
        self._env = env
        self._folder = folder
        self._real_folder = cache(os.path.realpath)
        self.variables: dict[str, str | None] = {}

    def why_it_saw_other_code(self, command: str) -> str | None:
        """For a check that has passed: why it ran the workspace's code and not the task's, if it did."""
        scripts = command
        if not (self._folder / "python/python-was-redirected").exists():
            scripts = "\n".join([command, *self._scripts_of(command)])
        if not (_IGNORES_VARIABLES.search(scripts) or _REPLACES_THE_PATH.search(scripts)):
            return None
        for record, source in self._editable_installs(scripts):
            if not any(_may_be_imported(Path(path), Path(source)) for path in self._differing):
                continue
            cause = _what_shuts_out_the_hook(scripts, source, is_a_package=record.suffix == ".py")
            if cause:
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
                if not target.exists():
                    target = self._deleted_package()
                self._link(self._tree / "node_modules" / link.relative_to(modules), target, cleaning)

    def _scripts_of(self, command: str) -> Iterator[str]:
        for word in re.findall(r"[\w./-]+", command):
            if word in _TASK_FILES or word.endswith(".sh"):
                with suppress(OSError):
                    yield (self._tree / _TASK_FILES.get(word, word)).read_text(encoding="utf-8", errors="replace")

    def _counterpart(self, path: Path) -> Path | None:
        """The same path in the worktree. What git ignores has none."""
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self._tree) or not real.is_relative_to(self._root):
            return None
        inner = real.relative_to(self._root)
        is_deleted = inner.as_posix() in self._differing or (inner / "package.json").as_posix() in self._differing
        if is_deleted or (self._tree / inner).exists():
            return self._tree / inner
        return None

    def _redirect_search_path(self, name: str, value: str) -> None:
        folders = []
        for folder in value.split(os.pathsep):
            if Path(folder).is_absolute():
                counterpart = self._counterpart(Path(folder))
                if counterpart:
                    folders.append(str(counterpart))
            folders.append(folder)
        if os.pathsep.join(folders) != value:
            self.variables[name] = os.pathsep.join(folders)

    def _redirect_programs(self) -> None:
        """Redirect the links on PATH that lead into the workspace, such as those that `npm link` makes."""
        path = self.variables.get("PATH") or self._env.get("PATH", "")
        programs = self._folder / "programs"
        for folder in path.split(os.pathsep):
            for link, target in self._links_in(Path(folder)):
                programs.mkdir(exist_ok=True)
                with suppress(FileExistsError):
                    (programs / link.name).symlink_to(target)
                self.variables["PATH"] = f"{programs}{os.pathsep}{path}"

    def _redirect_python(self) -> None:
        deleted = [path for path in self._differing if not os.path.lexists(self._tree / path)]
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
        node_path = self._env.get("NODE_PATH", "").split(os.pathsep)
        return on_the_way_up + [Path(folder) for folder in node_path if folder]

    def _links_in(self, folder: Path) -> Iterator[tuple[Path, Path]]:
        """The links that lead into the workspace, each with the worktree's counterpart of its target."""
        with suppress(OSError):
            for entry in os.scandir(folder):
                if entry.is_symlink():
                    target = self._may_lead_into_the_workspace(entry.path) and self._counterpart(Path(entry.path))
                    if target:
                        yield Path(entry.path), target
                elif entry.name.startswith("@") or entry.name == ".bin":
                    yield from self._links_in(Path(entry.path))

    def _may_lead_into_the_workspace(self, link: str) -> bool:
        """PATH has a thousand links, and resolving each in full takes longer than a short task."""
        for _ in range(_LINKS_FOLLOWED):
            folder, name = os.path.split(link)
            real_folder = self._real_folder(folder)
            place = os.path.join(real_folder, name)  # noqa: PTH118
            try:
                link = os.path.join(real_folder, os.readlink(place))  # noqa: PTH115, PTH118
            except OSError:
                return os.path.normpath(place).startswith(str(self._root))
        return True

    def _link(self, link: Path, target: Path, cleaning: ExitStack) -> None:
        """Make a link that lasts only as long as the check runs, since it could otherwise land."""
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
        path_in_the_workspace = rf"{re.escape(str(self._root))}(?:[/\\]([^'\"\r\n]*))?(?=['\"\r\n]|$)"
        for prefix in self._python_prefixes(command):
            for record in _editable_records(prefix):
                found = re.search(path_in_the_workspace, record.read_text(encoding="utf-8", errors="replace"))
                if found:
                    source = found[1] or "."
                    yield record, source.removesuffix("/__init__.py")

    def _python_prefixes(self, command: str) -> list[Path]:
        """The folders in which a Python that the command runs may be installed."""
        program_folders = self._env.get("PATH", "").split(os.pathsep)
        program_folders += re.findall(r"(/[^\n]*?/bin)/python", command)
        prefixes = [Path(folder).parent for folder in program_folders]
        prefixes.append(self._root / ".venv")
        return list(dict.fromkeys(prefixes))


@contextmanager
def redirecting(root: Path, tree: Path, differing: Collection[str], env: Mapping[str, str]) -> Iterator[Redirection]:
    with scratch.folder() as folder, ExitStack() as cleaning:
        redirection = Redirection(root, tree.resolve(), differing, env, folder)
        redirection.set_up(cleaning)
        yield redirection


def _editable_records(prefix: Path) -> Iterator[Path]:
    for site_pattern in _SITE_FOLDERS:
        for site in prefix.glob(site_pattern):
            for record_pattern in _EDITABLE_RECORDS:
                yield from site.glob(record_pattern)


def _may_be_imported(path: Path, source: Path) -> bool:
    """An install of the whole workspace does not make its documents code."""
    is_inside = path.is_relative_to(source) or path.with_suffix("") == source
    return is_inside and (source != Path() or path.suffix == ".py")


def _what_shuts_out_the_hook(scripts: str, source: str, *, is_a_package: bool) -> str | None:
    """The words in the scripts that do, if any. A `PYTHONPATH` that names the source folder needs no hook."""
    found = _IGNORES_VARIABLES.search(scripts)
    if found:
        return found[0]
    # A finder's record names the package, and a path's record the folder that holds it.
    holder = Path(source)
    if is_a_package:
        holder = holder.parent
    for found in _REPLACES_THE_PATH.finditer(scripts):
        given = re.sub(r"""\$[{(]?(?:PWD|pwd|CURDIR)[})]?""", ".", found[1] or "")
        folders = [Path(folder) for folder in given.strip("'\"").split(os.pathsep) if folder]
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
