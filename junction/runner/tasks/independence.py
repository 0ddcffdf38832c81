"""For `prefer_unlike`: how far an agent is from those that worked on a step."""

from typing import NamedTuple

from junction.config.settings import Agent
from junction.journal.records import AttemptRecord


class Independence(NamedTuple):
    rank: int
    """Lower is more independent."""
    words: str


def independence_of(agent: Agent, attempts: list[AttemptRecord]) -> Independence:
    """`attempts` are those at the step, in order."""
    work = [attempt for attempt in attempts if not attempt.is_idle]
    own_work = [attempt for attempt in work if attempt.agent == agent.name]
    if not own_work:
        return _of_an_outsider(agent, {attempt.cli for attempt in work})
    words = "a fresh conversation of an agent that worked on it"
    if agent.peer_role:  # Junction cannot begin a conversation for somebody's open agent.
        words = "a peer that may have worked on it"
    if all(attempt.outcome != "ok" for attempt in own_work):
        return Independence(3, words)
    if own_work[-1] is not work[-1]:
        return Independence(4, words)
    return Independence(5, words)


def _of_an_outsider(agent: Agent, authors_clis: set[str | None]) -> Independence:
    if agent.vendor and agent.vendor in authors_clis:
        return Independence(2, "another agent on the same CLI")
    are_all_vendors_known = agent.vendor and authors_clis and None not in authors_clis
    if are_all_vendors_known:
        return Independence(0, "another vendor")
    return Independence(1, "another agent")
