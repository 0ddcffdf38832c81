"""The commands of docs/tutorial.md print what the page says."""

import re
import subprocess
import sysconfig
from pathlib import Path

from tests.project import PATIENCE, ROOT

INSTALL = "pipx install .\n"
NEED_A_REAL_CLI = ["junction init\n", 'junction doctor\njunction run fix.yaml -i bug="the greeting has a typo"\n']
PASSED_OVER = [INSTALL, *NEED_A_REAL_CLI]

READERS_HOME = "/home/me"
END_OF_BLOCK = "--- end of block ---"
VARYING = {
    "RUN": r"\d{8}-\d{6}-[0-9a-f]{4}",
    "ALIAS": r"(?<=takes the seat )[a-z]+-[a-z]+",
    "TIME": r"(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d",  # Shortly before midnight, a rest ends on another date.
    "DURATION": r"(?<=after )\d[\d.ms ]*",
}


def blocks_of(page):
    """Each block of commands, with the output that stands right after it."""
    return re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", page, re.DOTALL)


def paste(project, commands):
    """What each block prints, when all go into one shell that stops at a failure."""
    programs = project.home.parent / "programs"
    programs.mkdir()
    # The folder of the installed command may hold an agent CLI too, so it stays off PATH.
    (programs / "junction").symlink_to(Path(sysconfig.get_path("scripts"), "junction"))
    done = subprocess.run(
        ["bash", "-ec", f"echo '{END_OF_BLOCK}'\n".join(commands)],
        cwd=project.folder,
        env=project.env | {"PATH": f"{programs}:{project.env['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=2 * PATIENCE,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout.replace(str(project.home), READERS_HOME).split(f"{END_OF_BLOCK}\n")


def without_what_varies(text):
    for name, pattern in VARYING.items():
        text = re.sub(pattern, name, text)
    return text.rstrip("\n")


def test_the_commands_print_what_the_page_shows(project):
    blocks = blocks_of((ROOT / "docs/tutorial.md").read_text(encoding="utf-8"))
    played = [(commands, shown) for commands, shown in blocks if commands not in PASSED_OVER]

    outputs = paste(project, [commands for commands, _ in played])

    assert len(played) == len(blocks) - len(PASSED_OVER)
    for (commands, shown), printed in zip(played, outputs, strict=True):
        assert without_what_varies(printed) == without_what_varies(shown), commands
