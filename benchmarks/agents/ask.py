"""What `junction ask` adds to a bare agent CLI. The real CLIs run in a network namespace, against a stand-in model."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.peers import peer
from benchmarks.timing import JUNCTION, compare, medians
from tests import real_clis
from tests.mock_model import MockModel
from tests.project import Project

BARE = {"claude": ["claude", "-p", "--model", "sonnet"], "codex": ["codex", "exec", "-m", "mock-model"]}
PROMPT = "Say OK."


def measure(cli, folder):
    project = Project(folder, os.environ["PATH"])
    model = MockModel()
    agent = getattr(real_clis, cli)(project, model)
    project.write("junction.yaml", {"agents": [agent]})
    for number in range(20):
        project.write(f"{number}.txt", "text\n")
    project.commit_all()
    commands = [[*BARE[cli], PROMPT], [JUNCTION, "ask", PROMPT]]
    if peer("PEER_JUNCTION"):
        commands.append([*peer("PEER_JUNCTION"), "ask", PROMPT])
    bare, ours, *theirs = medians(commands, project.folder, env=project.env | agent["env"])
    model.stop()
    yardsticks = {"the bare CLI": bare}
    if theirs:
        yardsticks["what the other junction adds"] = theirs[0] - bare
    compare(f"added to {cli}", ours - bare, yardsticks)


def main():
    unshare = ["unshare", "--net"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    env = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    if "PEER_JUNCTION" in os.environ:
        env["PEER_JUNCTION"] = os.environ["PEER_JUNCTION"]
    inner = [sys.executable, "-m", "benchmarks.agents.ask"]
    subprocess.run([*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *inner], env=env, check=True)


if __name__ == "__main__":
    for name in BARE:
        with tempfile.TemporaryDirectory() as root:
            measure(name, Path(root))
