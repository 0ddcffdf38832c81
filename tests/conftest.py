import inspect
import shutil

import pytest
from hypothesis import settings

from tests.mock_model import MockModel
from tests.offline.namespace import run_in_a_fork
from tests.project import Project
from tests.redis_server import RedisServer
from tests.workspaces import LINES, shell

settings.register_profile("quick", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("quick")

# The tests' PATH holds these and nothing else, so that they can never find an agent CLI of this machine's.
PLAIN_PROGRAMS = (
    "sh bash cat echo env false git head mkdir node printf rm seq setsid sleep test touch tr true yes pwd grep "
    "basename chmod cp cut dirname ln ls mv sed tail uname wc"
)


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
def as_shipped(project):
    """The real CLIs start as they do for a user, without the shortcuts of `real_clis`."""
    project.clis_as_shipped = True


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
        if not is_heavy and "plain_path" not in item.fixturenames:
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
def pytest_runtest_protocol(item):
    """Run an `offline` test, with its fixtures, inside a network namespace of its own."""
    if not item.get_closest_marker("offline"):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in run_in_a_fork(item):
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run an `async` test in an event loop."""
    if inspect.iscoroutinefunction(pyfuncitem.obj):
        import asyncio

        arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}
        asyncio.run(asyncio.wait_for(pyfuncitem.obj(**arguments), 300))
        return True
    return None
