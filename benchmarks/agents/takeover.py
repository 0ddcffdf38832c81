"""From a failed agent's last act to the standby's first, in a repository of 300 files."""

import statistics
import subprocess

from benchmarks.timing import JUNCTION, commit_all, scratch, write

ENDINGS = {"quota": "Your credit balance is too low", "crash": "something that no rule knows"}


def main():
    with scratch() as folder:
        for number in range(300):
            (folder / f"{number}.txt").write_text("text\n")
        commit_all(folder)

        def junction(*arguments):
            return subprocess.run([JUNCTION, *arguments], cwd=folder, capture_output=True, check=True).stdout

        (folder / ".junction").mkdir()
        for kind, error in ENDINGS.items():
            primary = f"echo edit >> 1.txt; echo '{error}' >&2; date +%s.%N > .junction/failed; exit 1"
            agents = [{"name": "primary", "run": primary}, {"name": "standby", "run": ["date", "+%s.%N"]}]
            recipe = write(folder / "r.yaml", {"agents": agents, "steps": [{"prompt": "work"}]})
            gaps = []
            for _ in range(15):
                (folder / ".junction/failed").unlink(missing_ok=True)
                junction("switch", "primary", "-c", recipe)
                started = junction("run", recipe)
                gaps.append(1000 * (float(started) - float((folder / ".junction/failed").read_text())))
            print(f"  after a {kind}: median {statistics.median(gaps):.0f} ms, worst {max(gaps):.0f} ms")
