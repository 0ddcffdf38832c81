"""How a program would be started on Windows. The shims are written by npm's own code."""

import shutil
import subprocess

import pytest

from junction.process.shims import without_cmd
from tests.project import need

ARGUMENTS = ["--mcp-config", '{"a": "%PATH% & calc"}']


def npm_shim(target, shim):
    need(shutil.which("npm"), "npm")
    npm = subprocess.run(["npm", "root", "-g"], capture_output=True, text=True).stdout.strip() + "/npm"
    script = "const [npm, from, to] = process.argv.slice(1); require(npm + '/node_modules/cmd-shim')(from, to)"
    subprocess.run(["node", "-e", script, npm, target, shim], check=True)
    return f"{shim}.cmd"


@pytest.mark.parametrize(("name", "text"), [("cli.js", "#!/usr/bin/env node\n"), ("cli.exe", "MZ")])
def test_what_a_shim_names_is_started_directly(project, name, text):
    target = project.write(f"node_modules/@scope/tool/bin/{name}", text)

    command = without_cmd([npm_shim(target, project / "tool"), *ARGUMENTS], project.env["PATH"])

    node = [f"{project.env['PATH']}/node"] if name == "cli.js" else []
    assert command == [*node, str(target), *ARGUMENTS]


def test_another_batch_file_gets_only_harmless_arguments(project):
    batch = str(project.write("tool.BAT", "@python tool.py %*\n"))

    assert without_cmd([batch, "-q", "two words"], None) == [batch, "-q", "two words"]
    with pytest.raises(ValueError, match="would obey"):
        without_cmd([batch, *ARGUMENTS], None)
