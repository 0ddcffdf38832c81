"""What the tests of the user's files share."""

import os
import shutil
import stat
import subprocess
from pathlib import Path

from tests.project import need

TASK = {"id": "work", "prompt": "x"}
ISOLATED = TASK | {"worktree": True, "retries": 0}
LINES = "".join(f"line {number}\n" for number in range(20))


def shell_agent(script):
    return [{"name": "a", "run": script}]


def shell(project, script, cwd=None, inside=()):
    """As the user."""
    command = [*inside, "sh", "-ec", f'cd "$0"\n{script}', cwd or project.folder]
    done = subprocess.run(command, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(project, *programs):
    for program in programs:
        need(shutil.which(program), program)
        link = project.home / "bin" / program
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(shutil.which(program))
    project.env["PATH"] += f"{os.pathsep}{project.home / 'bin'}"


def contents(folder):
    """The mode and the bytes of every file but git's and junction's."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", ".junction")]
        for path in (Path(parent, name) for name in [*names, *folders] if name != "recipe.yaml"):
            mode = path.lstat().st_mode
            if not stat.S_ISDIR(mode):
                content = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
                found[path.relative_to(folder).as_posix()] = oct(mode), content
    return found


def what_git_keeps(project, cwd=None, inside=()):
    questions = "git ls-files -v --stage; git for-each-ref; git stash list; git rev-parse HEAD; git worktree list"
    return shell(project, f"{questions}; git config --list", cwd, inside)
