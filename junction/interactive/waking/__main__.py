"""`python -m junction.interactive.waking CLI URL EVENT`, with the hook's JSON on standard input.

What it prints goes to the CLI. Whoever starts it discards its errors, since no trouble here may reach the user's work.
"""

import json
import os
import sys

from junction.interactive.waking import LIMIT_NOTICE, MAIL_NOTICE
from junction.interactive.waking.clis import Cli, cli_named
from junction.interactive.waking.record import RecordFile


def main() -> None:
    name, url, event = sys.argv[1:]
    told = json.load(sys.stdin.buffer)
    cli = cli_named(name, told)
    if not cli.is_about_the_conversation():
        return
    os.chdir(os.sep)
    file = RecordFile(name, url, told["session_id"])
    match event:
        case "registered":
            _registered(cli, file)
        case "prompted":
            _prompted(cli, file)
        case "asking":
            if file.read().was_woken and cli.is_interactive():
                print(json.dumps(cli.APPROVAL))
        case "idle":
            _idle(cli, file, url)
        case "failed" if cli.error():
            _failed(cli, file)
            if not cli.TELLS_THE_END_OF_A_FAILED_TURN:
                _idle(cli, file, url)
        case "failed" | "ended" if file.read().wait:
            # Codex also tells of a request that has gone well, which shows that its turn goes on.
            with file.editing() as record:
                record.end_the_wait()


def _registered(cli: Cli, file: RecordFile) -> None:
    from junction.hub.token import watch_key

    if not cli.is_interactive():
        return
    blocks = cli.told["tool_response"]
    if isinstance(blocks, dict):
        blocks = blocks["content"]
    peer = json.loads(blocks[0]["text"])
    with file.editing() as record:
        record.alias = peer["alias"]
        record.key = watch_key(peer["sessionId"])
    file.delete_stale_others()


def _prompted(cli: Cli, file: RecordFile) -> None:
    if not file.exists():
        return
    prompt = cli.told["prompt"]
    if prompt == LIMIT_NOTICE or (LIMIT_NOTICE in prompt and not cli.is_typed()):
        # Neither CLI shows what a failure's hook prints, but both show why a prompt was refused.
        print(json.dumps(cli.refusal(LIMIT_NOTICE)))
        return
    with file.editing() as record:
        record.end_the_wait()
        if MAIL_NOTICE not in prompt and cli.is_typed():
            record.note_typing()


def _idle(cli: Cli, file: RecordFile, url: str) -> None:
    if not (file.read().key and cli.is_interactive()):
        return
    from junction.interactive.waking.waiting import Wait

    wait = Wait(cli, file, url)
    cli.go_to_the_background()
    if wait.until_a_notice_is_due():
        cli.deliver(MAIL_NOTICE)


def _failed(cli: Cli, file: RecordFile) -> None:
    if not cli.is_interactive():
        return
    cli.go_to_the_background()
    from junction.interactive.waking.limits import rest_at_a_limit

    rests_until = rest_at_a_limit(cli)
    if rests_until is None:
        return
    with file.editing() as record:
        is_news = not record.is_at_a_limit()
        record.note_a_limit(rests_until)
    file.delete_stale_others()
    if is_news:
        cli.deliver(LIMIT_NOTICE)


main()
