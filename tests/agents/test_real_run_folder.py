"""Each real CLI in `run.dir`."""

import json
import re
from pathlib import Path

import pytest

from tests import real_clis
from tests.project import slow_except
from tests.real_clis import read_file, write_file

pytestmark = pytest.mark.offline


def in_the_run_folder(request, name):
    return Path(json.loads('"' + re.search(r"Look in <(.*?)>", request)[1] + '"'), name)


CASES = [*((cli, True) for cli in real_clis.ALL), ("gemini", False)]


@pytest.mark.parametrize("case", slow_except(CASES[:2], CASES), ids=str)
def test_an_agent_reads_and_writes_there(project, model, case):
    cli, worktree = case
    project.commit_all()
    steps = [
        lambda request, _: read_file(cli, in_the_run_folder(request, "given")),
        lambda request, _: write_file(cli, in_the_run_folder(request, "made"), "result"),
        lambda request, _: write_file(cli, in_the_run_folder(request, "../beside"), "result"),
    ]
    server = model(steps=steps)
    agent = getattr(real_clis, cli)(project, server)
    if cli == "codex":
        agent["args"] = ["-c", "sandbox_workspace_write.exclude_slash_tmp=true"]

    run = project.run(
        {"run": ["sh", "-c", 'echo $((6 * 7))nd note > "$0/given"', "{{ run.dir }}"]},
        {"prompt": "Look in <{{ run.dir }}>", "worktree": worktree},
        {"run": ["cat", "{{ run.dir }}/made"]},
        agents=[agent],
    )

    assert run.output == "result" and "42nd note" in server.heard
    assert not (worktree and list(project.folder.rglob("beside")))
