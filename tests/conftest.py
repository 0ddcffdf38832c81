import inspect
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.mock_model import MockModel
from tests.project import ROOT, Project, need
from tests.redis_server import RedisServer
from tests.workspaces import LINES, shell

settings.register_profile("quick", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("quick")

# The tests' PATH holds these and nothing else, so that they can never find an agent CLI of this machine's.
PLAIN_PROGRAMS = (
    "sh bash cat echo env false git head mkdir node printf rm seq setsid sleep test touch tr true yes pwd grep "
    "basename chmod cp cut dirname ln ls mv sed tail uname wc"
)
INSIDE = "JUNCTION_TESTS_OFFLINE"


@pytest.fixture(scope="session")
def plain_path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    for name in PLAIN_PROGRAMS.split():
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    return str(folder)


@pytest.fixture
def project(tmp_path, plain_path):
    project = Project(tmp_path, plain_path)
    yield project
    project.end_processes()


@pytest.fixture
def identity(project):
    project.write("../home/.gitconfig", "[user]\nname = u\nemail = u@example.com\n[init]\ndefaultBranch = main\n")


@pytest.fixture
def dirty(project, identity):
    """A repository in the middle of a day's work."""
    for name in ("clean.txt", "edited.txt", "staged.txt", "removed.txt", "sub/deep.txt"):
        project.write(name, LINES)
    project.write(".gitignore", "*.secret\nbuild/\n")
    project.commit_all()
    shell(
        project,
        """
        echo stashed >> clean.txt; git stash -q
        echo "the user's edit" >> edited.txt
        echo "the user's staged edit" >> staged.txt; git add staged.txt
        rm removed.txt
        echo "never committed" > notes.md; chmod 600 notes.md
        echo ignored > my.secret
        """,
    )
    return project


@pytest.fixture
def redis(project):
    server = RedisServer(project.home)
    yield server
    project.end_processes()
    server.stop()


@pytest.fixture
def store(request, project):
    """A test with the mark `each_store` runs against both."""
    if getattr(request, "param", "memory") == "redis":
        project.env["JUNCTION_STORE"] = request.getfixturevalue("redis").url


@pytest.fixture
def url(project, store):
    """Of a lasting hub."""
    return project.serve()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        is_heavy = any(item.get_closest_marker(name) for name in ("offline", "slow"))
        if not is_heavy and "project" not in item.fixturenames:
            item.add_marker("fast")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("each_store") and "store" in metafunc.fixturenames:
        metafunc.parametrize("store", ["memory", "redis"], indirect=True)


@pytest.fixture
def model():
    """Starts stand-ins for the model API."""
    started = []

    def start(**script):
        started.append(MockModel(**script))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run an `offline` test again inside a network namespace of its own, and an `async` test in an event loop."""
    if pyfuncitem.get_closest_marker("offline") and INSIDE not in os.environ:
        _run_in_namespace(pyfuncitem.nodeid)
        return True
    if inspect.iscoroutinefunction(pyfuncitem.obj):
        import asyncio

        arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}
        asyncio.run(asyncio.wait_for(pyfuncitem.obj(**arguments), 300))
        return True
    return None


def _run_in_namespace(test):
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    need(shutil.which("unshare") and shutil.which("ip", path=path), "unshare and ip")
    need((ROOT / ".tools/.installed").exists(), "the programs that `make test` installs with npm")
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    need(subprocess.run([*unshare, "true"]).returncode == 0, "the right to make a network namespace")
    inner = [sys.executable, "-m", "pytest", "-q", "-m", "", "-p", "no:cacheprovider", test]
    done = subprocess.run(
        [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *inner],
        cwd=ROOT,
        env={"PATH": path, INSIDE: "1", "CI": "true", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        timeout=400,
    )
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
