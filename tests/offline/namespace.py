"""Runs an `offline` test in a fork of this process that has left the machine's network."""

import ctypes
import multiprocessing
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from tests.project import ROOT, need

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
LONGEST_TEST = 400


def run_in_a_fork(item):
    """Return the reports of the test's setup, call and teardown."""
    # The fork must inherit no fixture, since a server that one has started would be outside the namespace.
    item.session._setupstate.teardown_exact(None)
    item.config._tmp_path_factory.getbasetemp()  # Or each fork would make a new one, or empty the given one.
    outcome = pytest.CallInfo.from_call(lambda: _reports_of_a_fork(item), "setup", reraise=KeyboardInterrupt)
    if outcome.excinfo:
        ended = pytest.CallInfo.from_call(lambda: None, "teardown")
        return [pytest.TestReport.from_item_and_call(item, call) for call in (outcome, ended)]
    return [item.config.hook.pytest_report_from_serializable(config=item.config, data=data) for data in outcome.result]


def _reports_of_a_fork(item):
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    need(sys.platform == "linux" and shutil.which("ip", path=path), "Linux and ip")
    need((ROOT / ".tools/.installed").exists(), "the programs that `make test` installs with npm")
    receiver, sender = multiprocessing.Pipe(duplex=False)
    fork = multiprocessing.get_context("fork").Process(target=_run_inside, args=(item, path, sender))
    # Python warns of xdist's thread, which the fork has no use for.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        fork.start()
    sender.close()
    try:
        if not receiver.poll(LONGEST_TEST):
            pytest.fail(f"the test took more than {LONGEST_TEST} s", pytrace=False)
        reports = receiver.recv()
    except EOFError:
        fork.join()
        raise pytest.fail.Exception(f"the test's process died with the code {fork.exitcode}", pytrace=False) from None
    except KeyboardInterrupt:
        fork.join(LONGEST_TEST)  # It has got the signal too, and is ending what it started.
        raise
    finally:
        receiver.close()
        fork.kill()
        fork.join()
    need(not isinstance(reports, Exception), f"the right to make a network namespace ({reports})")
    return reports


def _run_inside(item, path, sender):
    os.environ.clear()
    os.environ.update(PATH=path, CI="true")
    try:
        _leave_the_network()
    except (OSError, subprocess.CalledProcessError) as error:
        sender.send(error)
        return
    try:
        reports = runtestprotocol(item, log=False)
    finally:  # After Ctrl-C too.
        item.session._setupstate.teardown_exact(None)
    sender.send([item.config.hook.pytest_report_to_serializable(config=item.config, report=r) for r in reports])


def _leave_the_network():
    """What `unshare --net --map-root-user` does. `os.unshare` needs Python 3.12."""
    user, group = os.geteuid(), os.getegid()
    if user != 0:
        _unshare(CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    _unshare(CLONE_NEWNET)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def _unshare(kind):
    if ctypes.CDLL(None, use_errno=True).unshare(kind) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
