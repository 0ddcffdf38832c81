"""The tour's agent: a small program that surveys the files in the workspace and reports over the hub.

It follows the contract of any `run:` agent. The prompt comes on standard input, and ends with `JOB NAME [JSON]`.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from junction.hub.client import Client
from junction.text import count

MAX_FILES = 5000
MAX_FILE_BYTES = 2**20
SHARES = 3
BATCHES = 4
NOT_CODE = {"node_modules", "__pycache__", "venv"}

hub = Client.from_environment()
prompt = sys.stdin.buffer.read().decode()


def note(text: str) -> None:
    message = {"type": "status_update", "note": text}
    hub.call("send_message", target_alias=os.environ["JUNCTION_RUNNER"], message=message)


def walk() -> Iterator[str]:
    for parent, folders, names in os.walk("."):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in NOT_CODE)
        for name in sorted(names):
            yield str(Path(parent, name))


def list_files() -> list[str]:
    try:
        listed = subprocess.run(["git", "ls-files", "-z"], capture_output=True).stdout
    except OSError:
        listed = b""
    paths = map(os.fsdecode, listed.split(b"\0")) if listed else walk()
    existing = filter(os.path.isfile, paths)
    return list(islice(existing, MAX_FILES))


def count_lines(path: str) -> int:
    """The number of lines in a file, or 0 if it is not text."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError:
        return 0
    if b"\0" in data or len(data) > MAX_FILE_BYTES:
        return 0
    return len(data.splitlines())


def tally(paths: list[str]) -> dict[str, Any]:
    lines: Counter[str] = Counter()
    for path in paths:
        kind = Path(path).suffix or "other"
        lines[kind] += count_lines(path)
    kinds_with_text = {kind: count for kind, count in lines.items() if count > 0}
    return {"files": len(paths), "lines": kinds_with_text}


def add_up(tallies: list[dict[str, Any]]) -> dict[str, Any]:
    files = 0
    lines: Counter[str] = Counter()
    for part in tallies:
        files += part["files"]
        lines += Counter(part["lines"])
    return {"files": files, "lines": dict(lines.most_common())}


def split() -> str:
    note(f"found {len(list_files())} files, for {SHARES} workers")
    return json.dumps([{"share": share} for share in range(SHARES)])


def measure(task: dict[str, int]) -> str:
    paths = list_files()[task["share"] :: SHARES]
    is_first_share = task["share"] == 0
    noted = re.findall(r"^NOTE batch \d+ of \d+: (.*)$", prompt, re.MULTILINE)
    done = [json.loads(text) for text in noted]
    if done:
        note(f"carrying on after batch {len(done)}, from the notes")
    for batch in range(len(done), BATCHES):
        if "--quota-ends-half-way" in sys.argv and is_first_share and batch == BATCHES // 2:
            sys.exit("Drill: usage limit reached. Try again in 3 hours.")
        done.append(tally(paths[batch::BATCHES]))
        if is_first_share:
            note(f"batch {batch + 1} of {BATCHES}: {json.dumps(done[-1])}")
    return json.dumps(add_up(done))


def total(outputs: list[str]) -> str:
    tallies = [json.loads(output) for output in outputs]
    return json.dumps(add_up(tallies))


def digest(survey: dict[str, Any]) -> str:
    rows = [f"{lines:>9,} lines  {kind}" for kind, lines in islice(survey["lines"].items(), 6)]
    files = count(survey["files"], "file")
    if survey["files"] == MAX_FILES:
        files += f" (the survey stops at {MAX_FILES:,})"
    all_lines = sum(survey["lines"].values())
    heading = f"{files}, {all_lines:,} lines of text"
    return "\n".join([heading, *rows])


def present() -> str:
    ready = json.loads(hub.call("read_messages")[0]["message"])
    findings = re.search(r"^[\d,]+ files.*(?:\n.+)*", ready["handover"], re.MULTILINE)
    assert findings is not None
    return f"Survey of {ready['repo']}: {findings[0]}"


def recount(survey: dict[str, Any]) -> str:
    own = tally(list_files())
    if own == survey:
        return "recounted, and agrees"
    return f"recounted {own['files']:,} files, and the figures have moved"


JOBS: dict[str, Callable[..., str]] = {
    "split": split,
    "measure": measure,
    "total": total,
    "digest": digest,
    "present": present,
    "recount": recount,
}


def do_job() -> str:
    """Do the job that the prompt names last, and return the answer."""
    name, argument = re.findall(r"^JOB (\w+) ?(.*)$", prompt, re.MULTILINE)[-1]
    job = JOBS[name]
    if argument:
        return job(json.loads(argument))
    return job()


sys.stdout.buffer.write(do_job().encode(errors="replace"))
