"""Finding the conversation, and telling the user of it. This is all that `--print` needs, so it imports little."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from junction.conversations import marks, stores
from junction.conversations.finding import Conversations
from junction.conversations.secrets import Scrubber
from junction.conversations.stores.store import Store
from junction.conversations.story import Part, Story
from junction.redaction import Redactor
from junction.text import clock_time, count, listing, one_line

if TYPE_CHECKING:
    from junction.agents.secrets import Secrets
    from junction.config.settings import Agent

_LONGEST_PROMPT_REDACTED = 4000
_WIDTH = 70


def store_of(agent: "Agent", secrets: "Secrets", folder: Path) -> Store | None:
    env = secrets.known_environment(agent) or secrets.without_secrets(agent)
    return stores.store_of(agent.cli, env, folder)


def conversations_in(folder: Path, of_agents: list[Store | None], warn: Callable[[str], None]) -> Conversations:
    """In the stores that the CLIs use when the user starts them, and in those of the config's agents."""
    usual = [stores.store_of(cli, os.environ, folder) for cli in stores.CLIS]
    distinct = {(store.CLI, store.home): store for store in [*usual, *of_agents] if store}
    return Conversations(distinct.values(), folder, warn)


def topic_of(first_prompt: str, redactor: Redactor) -> str:
    marked = marks.taken_apart(first_prompt)
    if marked:
        return f"(continues {listing(list(marked.mark.sources))})"
    return one_line(Scrubber(redactor).text(first_prompt[:_LONGEST_PROMPT_REDACTED]), _WIDTH)


def describe(story: Story, redactor: Redactor) -> list[str]:
    """Once it has been read."""
    stored = story.chosen.stored
    topic = topic_of(story.chosen.first_prompt or "", redactor)
    lines = [f"Taking {stored.store.TITLE}'s conversation {stored.id} of {clock_time(stored.updated)}: {topic}"]
    for part in story.parts:
        if part.tally.damaged:
            lines.append(f"Skipped {count(part.tally.damaged, 'damaged line')} in {part.stored.path}")
    for name in story.missing:
        lines.append(f"The earlier conversation {name} is gone, so only its handover is passed on.")
    return lines


def may_go_on(part: Part, state: str | None) -> bool:
    """Whether its agent could work on without a word from the user."""
    return state == "busy" or (state == "idle" and part.stored.store.GOES_ON_BY_ITSELF and part.error is not None)


def still_open(part: Part, state: str) -> str:
    stored = part.stored
    title = stored.store.TITLE
    if state == "unsure":
        return f"{title} is still open in this folder. If it has {stored.id}, close it, so that only one agent works."
    danger = ""
    if state == "busy":
        danger = ", and at work"
    elif may_go_on(part, state):
        danger = ", and goes on by itself when its limit resets"
    return (
        f"The conversation {stored.id} is still open in {title}{danger}. "
        "Close it there with /exit, so that two agents do not do the same work."
    )
