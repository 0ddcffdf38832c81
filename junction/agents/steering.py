"""How the user's steering is put to an agent."""

import json
from collections.abc import Sequence

from junction.hub.messages import fields_of


def with_introduction(texts: Sequence[str]) -> str:
    """For a prompt, whose reader may have seen some of them before."""
    said = "\n\n".join(texts)
    return f"The user has added this since the task began. Where the two differ, it goes before the task:\n\n{said}"


def as_message(texts: Sequence[str]) -> str:
    """For a model that is in mid-task."""
    said = "\n\n".join(texts)
    return f"The user, who gave you the task, has just added this:\n\n{said}\n\nGo on, and end with your whole answer."


def as_mail(text: str) -> str:
    return json.dumps({"type": "steer", "text": text}, ensure_ascii=False)


def is_steering(mail: str) -> bool:
    return fields_of(mail).get("type") == "steer"
