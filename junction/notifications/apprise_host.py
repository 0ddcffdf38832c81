"""The program that speaks to Apprise. As a process of its own it costs a runner no import, and can be ended.

It reads `url` and `notice` as JSON, and with no notice only checks the URL. If it fails, it prints why.
"""

import json
import logging
import re
import sys
from typing import Any

_TYPES = {"succeeded": "success", "failed": "failure", "parked": "warning", "approval": "warning"}
_MENTION = r"(?<!\w)@(?=(?:everyone|here|channel|all|room)\b)|(?<=<)[@!](?=[\w&!])"
_ZERO_WIDTH_SPACE = "\u200b"
_SHORTEST_SUMMARY = 80


def trouble_with(url: str, notice: dict[str, Any] | None) -> str | None:
    try:
        import apprise
    except ImportError:
        return "a URL needs junction's `notify` extra; in its clone, run: pip install '.[notify]'"
    services = apprise.Apprise(asset=apprise.AppriseAsset(app_id="junction", app_desc="junction"))
    if not services.add(url):
        return "Apprise does not understand this URL"
    if notice is None:
        return None
    was_sent = services.notify(
        title=notice["title"],
        body=_body(notice, min(service.body_maxlen for service in services)),
        notify_type=apprise.NotifyType(_TYPES.get(notice["event"], "info")),
        body_format=apprise.NotifyFormat.TEXT,
    )
    if not was_sent:
        return "Apprise could not deliver it"
    return None


def _body(notice: dict[str, Any], longest: int) -> str:
    # Some chats ring everybody for a mention, even in plain text.
    summary = re.sub(_MENTION, rf"\g<0>{_ZERO_WIDTH_SPACE}", notice["summary"], flags=re.IGNORECASE)
    last_line = f"\n\nNext: {notice['next']}"
    # A service that has no titles gets the title as a first line.
    room = longest - len(last_line) - len(f"{notice['title']}\r\n")
    return summary[: max(room, _SHORTEST_SUMMARY)] + last_line


def main() -> None:
    logging.basicConfig(format="%(message)s")
    asked = json.load(sys.stdin)
    trouble = trouble_with(asked["url"], asked["notice"])
    if trouble:
        print(trouble)
        sys.exit(1)


if __name__ == "__main__":
    main()
