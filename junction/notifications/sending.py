"""Sending one notice to one entry of `notify`. Each function returns what went wrong, if anything did."""

import json
import os
import sys
from typing import Any

from junction import process
from junction.agents.secrets import Secrets, parts_of_url
from junction.config.settings import Command, Recipient
from junction.errors import JunctionError
from junction.failover.probes.programs import missing_program
from junction.notifications.notices import Notice
from junction.redaction import Redactor
from junction.text import ending, one_line

TIMEOUT_SECONDS = 30
_APPRISE_HOST = (sys.executable, "-P", "-m", "junction.notifications.apprise_host")


def name_of(number: int, recipient: Recipient) -> str:
    """Both a URL and a command's arguments can hold a secret, so an entry is known by its place in the list."""
    if recipient.url is None:
        return f"notify {number} (a command)"
    return f"notify {number} (a URL)"


async def check(recipient: Recipient, secrets: Secrets) -> str | None:
    """All that can be told without sending anything."""
    if recipient.url is not None:
        return await _ask_apprise(recipient, None, secrets)
    missing = missing_program(recipient.command, os.environ)
    if missing:
        return secrets.redactor.text(f"`{missing}` is not a program that can be run")
    return None


async def send(recipient: Recipient, notice: Notice, secrets: Secrets) -> str | None:
    if recipient.url is not None:
        return await _ask_apprise(recipient, notice._replace(facts={})._asdict(), secrets)
    try:
        finished = await _run(recipient.command, recipient, notice.as_json())
    except JunctionError as error:
        return secrets.redactor.text(str(error))
    if finished.code == 0:
        return None
    trouble = f"it {finished.ending}"
    said = _last_words(finished.stderr.text, secrets.redactor)
    if said:
        trouble += f": {said}"
    return trouble


async def _ask_apprise(recipient: Recipient, notice: dict[str, Any] | None, secrets: Secrets) -> str | None:
    try:
        url = await secrets.url(recipient)
        finished = await _run(_APPRISE_HOST, recipient, {"url": url, "notice": notice})
    except JunctionError as error:
        return str(error)
    if finished.code == 0:
        return None
    # Apprise quotes parts of a URL, such as a topic, that are too plain to be masked in all of a run's texts.
    stricter = Redactor({})
    for part in parts_of_url(url):
        stricter.learn(part)
    logged = _last_words(stricter.text(finished.stderr.text), secrets.redactor)
    verdict = finished.stdout.text.strip() or f"apprise {finished.ending}"
    if logged:
        return f"{verdict}: {logged}"
    return verdict


async def _run(command: Command, recipient: Recipient, message: dict[str, Any]) -> process.Finished:
    line = json.dumps(message) + "\n"
    return await process.run(command, cwd=recipient.folder, env=os.environ, stdin=line, timeout=TIMEOUT_SECONDS)


def _last_words(stderr: str, redactor: Redactor) -> str:
    return one_line(ending(redactor.text(stderr), 200), 210)
