"""The program that stands in for an agent or a command. Its argument is the file that holds its cue."""

import json
import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path

_ERRORS = {
    "quota": "usage limit reached",
    "auth": "invalid API key",
    "rate_limit": "too many requests, try again in 50ms",
    "overloaded": "the provider is overloaded",
    "network": "connection refused",
    "task": "the prompt is too long",
    "crash": "a scripted failure",
}


def write_files(folder: Path, texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def main() -> None:
    cue = json.loads(Path(sys.argv[1]).read_bytes())
    write_files(Path.cwd(), cue["files"] or {})
    if cue["note"]:
        from junction.hub.client import Client

        Client.from_environment().call("send_message", target_alias=os.environ["JUNCTION_RUNNER"], message=cue["note"])
    sys.stdout.buffer.write(cue["answer"].encode())
    sys.stdout.flush()
    while cue["fail"] == "hang":
        time.sleep(60)
    if cue["fail"]:
        sys.exit(f"Drill: {_ERRORS[cue['fail']]}")
    sys.exit(cue["exit_code"])


if __name__ == "__main__":
    main()
