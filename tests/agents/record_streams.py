"""Writes `recorded/` anew from the real CLIs: `pytest tests/agents/record_streams.py`. No other test run does this."""

import re
import shutil
from pathlib import Path

import pytest

from tests import real_clis
from tests.project import ROOT
from tests.real_clis import edit_file, make_plan, read_file, run_command, with_a_plan_tool

pytestmark = pytest.mark.offline
RECORDED = Path(__file__).with_name("recorded")


def script_and_access(name, cli, project):
    match name:
        case "work":
            steps = [
                *make_plan(cli, "Read the parser", "Mend the lexer"),
                read_file(cli, project / "parser.py") | {"say": "I will look."},
                run_command(cli, "echo 'AssertionError: 1 != 2'; exit 3") | {"say": "The lexer drops tabs."},
                edit_file(cli, project / "parser.py", "old", "new"),
                run_command(cli, "echo fine"),
                read_file(cli, project / "missing.py"),
                {"tool": "read_messages", "args": {}},
            ]
            return {"steps": steps, "text": "Mended."}, "full"
        case "denied":
            return {"steps": [edit_file(cli, project / "parser.py", "old", "new")]}, "read"
    return {"fail": name}, "edit"


@pytest.mark.parametrize("name", ["work", "denied", "quota", "bad_key"])
@pytest.mark.parametrize("cli", real_clis.ALL)
@pytest.mark.usefixtures("as_shipped")
def test_record(project, model, cli, name):
    project.write("parser.py", "old\n")
    script, access = script_and_access(name, cli, project)
    agent = with_a_plan_tool(getattr(real_clis, cli)(project, model(**script), access=access))
    tools, tee = project.env["PATH"].split(":")[0], shutil.which("tee")
    copying = f'exec "{tools}/{cli}" "$@" > >({tee} "$HOME/out") 2> >({tee} "$HOME/err" >&2)'
    project.write(f"../home/bin/{cli}", f"#!{shutil.which('bash')}\n{copying}\n").chmod(0o755)
    project.env["PATH"] = f"{project.home / 'bin'}:{project.env['PATH']}"

    project.run({"prompt": "Mend the parser.", "retries": 0}, agents=[agent])

    (RECORDED / cli).mkdir(parents=True, exist_ok=True)
    for stream in ("out", "err"):
        text = (project.home / stream).read_text()
        text = text.replace(str((ROOT / ".tools").resolve()), str(ROOT / ".tools"))
        text = re.sub(r'(?m)^\{"type":"assistant.tool_call_delta".*\n', "", text)  # They hold paths in pieces.
        for path, neutral in [(project.folder, "/project"), (project.home, "/home/user"), (ROOT, "/junction")]:
            text = text.replace(str(path), neutral).replace(str(path)[1:], neutral[1:])
            text = text.replace(re.sub(r"[^A-Za-z0-9]", "-", str(path)), neutral.replace("/", "-"))
        (RECORDED / cli / f"{name}.{stream}").unlink(missing_ok=True)
        if text:
            (RECORDED / cli / f"{name}.{stream}").write_text(text)
    assert list((RECORDED / cli).glob(f"{name}.*"))
