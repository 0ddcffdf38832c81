"""A check in a worktree sees the task's code, although what is installed leads to the workspace's."""

import subprocess
import sys

import pytest

from tests.workspaces import ISOLATED, contents, shell, shell_agent

pytestmark = pytest.mark.usefixtures("identity")

# What setuptools writes for a package that is not in a folder of its own.
FINDER = """\
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "pkg" else None
sys.meta_path.append(Finder)
"""


def outcome(project, script, verify, **keys):
    return project.run(ISOLATED | {"verify": verify}, agents=shell_agent(script), **keys).attempts("work")[0][1]


@pytest.fixture(params=["path", "finder"])
def python(project, request):
    """Of an environment with an editable install."""
    project.write("src/pkg/__init__.py", "from pkg.inner import value")
    project.write("src/pkg/inner.py", "value = 1")
    project.write(".gitignore", ".venv\n__pycache__\n_built.py\n")
    project.commit_all()
    project.write("src/pkg/_built.py", "")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (site,) = project.folder.glob(".venv/lib/python*/site-packages")
    (site / "sitecustomize.py").write_text("import builtins; builtins.customized = True")
    if request.param == "path":
        (site / "__editable__.pkg.pth").write_text(f"{project / 'src'}\n")
    else:
        (site / "__editable___pkg_finder.py").write_text(FINDER.format(str(project / "src/pkg/__init__.py")))
        (site / "__editable__.pkg.pth").write_text("import __editable___pkg_finder\n")
    return str(project / ".venv/bin/python")


def test_python_imports_the_tasks_files(project, python):
    quiet = "import sys; sys.tracebacklimit = 0; "
    check = [python, "-c", quiet + "import pkg, pkg._built; assert pkg.value == 1 and customized"]
    new = "echo 'from pkg.new import value' > src/pkg/inner.py; echo 'value = 1' > src/pkg/new.py"

    outcomes = [
        outcome(project, script, check) for script in ("echo value=2 > src/pkg/inner.py", "rm src/pkg/inner.py", new)
    ]

    assert outcomes == ["verify_failed", "verify_failed", "ok"]


@pytest.mark.parametrize(
    ("script", "check", "code"),
    [
        ("echo '(' > src/pkg/inner.py", "sh check.sh", 1),
        ("echo '(' > src/pkg/inner.py", "python -c pass\nPYTHONPATH=tests python -c 'import pkg'", 1),
        ("echo '(' > src/pkg/inner.py", "PYTHONPATH=src python -I -c 'import pkg'", 1),
        ("echo data > src/pkg/a.json", "python -I -c 'import pkg'", 1),
        ("echo '#' >> src/pkg/inner.py", "PYTHONPATH=./src/ python -c 'import pkg'", 0),
        ("echo '#' >> src/pkg/inner.py", "PYTHONPATH=tests:$PYTHONPATH python -c 'import pkg'", 0),
    ],
)
def test_a_check_that_shuts_the_redirection_out_is_noticed(project, python, script, check, code):
    project.write("check.sh", "PYTHONPATH=tests python -c 'import pkg'")
    path = f"{project / '.venv/bin'}:{project.env['PATH']}"

    run = project.run(ISOLATED | {"verify": check, "retries": 0}, agents=shell_agent(script), env={"PATH": path})

    assert (run.code, "proves nothing" in run.err) == (code, bool(code))


def test_where_that_cannot_be_arranged_the_task_fails_and_says_why(project, python):
    before = contents(project / "src/pkg")["inner.py"]

    run = project.run(
        ISOLATED | {"verify": [python, "-I", "-c", "import pkg"]}, agents=shell_agent("echo '(' > src/pkg/inner.py")
    )

    assert run.code == 1 and "makes Python import the workspace's files and not the task's" in run.json["error"]
    assert contents(project / "src/pkg")["inner.py"] == before


@pytest.mark.parametrize(
    "check",
    [
        "node -e 'process.exit(require(\"@team/lib\"))'",
        "node --input-type=module -e 'import code from \"@team/lib\"; process.exit(code)'",
        "linked-tool",
        "own-tool",
    ],
)
def test_a_package_that_npm_has_linked_and_a_program_on_the_path_are_the_tasks(project, check):
    project.write("packages/lib/index.js", "module.exports = 0")
    project.write("bin/own-tool", "#!/usr/bin/env node\nprocess.exit(require('../packages/lib'))").chmod(0o755)
    project.write(".gitignore", "/node_modules\n")
    project.commit_all()
    shell(project, "mkdir -p node_modules/@team ../global; ln -s ../../packages/lib node_modules/@team/lib")
    shell(project, 'ln -s "$PWD/bin/own-tool" ../global/linked-tool')
    env = {"PATH": f"{project.folder.parent / 'global'}:{project / 'bin'}:{project.env['PATH']}"}

    outcomes = [
        outcome(project, f"echo 'module.exports={code}' > packages/lib/index.js", check, env=env) for code in (1, 0)
    ]

    assert outcomes == ["verify_failed", "ok"]
    assert (project / "node_modules/@team/lib").resolve() == project / "packages/lib"


def test_a_linked_package_that_the_task_has_moved_is_not_found_in_the_workspace(project):
    project.write("packages/lib/index.js", "")
    project.write("packages/lib/package.json", "{}")
    project.write(".gitignore", "/node_modules\n")
    project.commit_all()
    shell(project, "mkdir node_modules; ln -s ../packages/lib node_modules/lib")

    assert outcome(project, "mv packages/lib packages/core", ["node", "-e", "require('lib')"]) == "verify_failed"
