"""The failover decision: a pure function of an agent's health, its failure, the gate's verdict and the time."""

from junction.values import frozen

UNMENDED_BY_WAITING = ("auth", "config")
PASSING_TROUBLES = ("rate_limit", "overloaded", "network")
"""The kinds on which the `classifier` gate holds."""

QUOTA_REST_SECONDS = 30 * 60
SHORTEST_QUOTA_REST_SECONDS = 5 * 60
BROKEN_REST_SECONDS = 15 * 60
FIRST_BACK_OFF_SECONDS = 1
LONGEST_BACK_OFF_SECONDS = 60
_JITTER_SHARE = 0.2
_CLOCK_SLACK_SECONDS = 5


@frozen
class Failure:
    kind: str
    reason: str
    retry_after: float | None = None
    is_doubtful: bool = False
    """The kind rests on words that the agent's work could have printed too, such as a bare status in a log."""


class HeldBack(Failure):
    """The agent is well, but its `reserve` is reached or its account would be billed. That needs no gate."""


@frozen
class Question:
    """What a gate is asked about."""

    agent: str
    failure: Failure
    streak: int
    """How many times in a row the agent has failed, counting this failure."""


@frozen
class Rest:
    kind: str
    reason: str
    source: str
    """`task`, `probe`, or `doubt` for a task's failure whose evidence is weak, or `reading` of its quota."""
    since: float
    until: float


@frozen
class Health:
    streak: int = 0
    last_rest: Rest | None = None

    def rest(self, now: float) -> Rest | None:
        """The rest that the agent is in. One from the future means that the clock was set back, and is void."""
        rest = self.last_rest
        if rest and rest.since - _CLOCK_SLACK_SECONDS <= now < rest.until:
            return rest
        return None


@frozen
class Decision:
    switch: bool
    health: Health


def decide(
    health: Health,
    failure: Failure,
    *,
    gate_holds: bool,
    streak_limit: int,
    source: str,
    began: float,
    now: float,
    jitter: float,
    resets_at: float | None = None,
) -> Decision:
    """`began` is when the task or the probe started, and `jitter` a random number from 0 to 1.

    `resets_at` is the end of a usage window that the CLI has called full. Unlike a time in an error, it is exact.
    """
    streak = _streak_after_failure(health, source, began, now)
    if source == "task" and failure.is_doubtful:
        source = "doubt"
    until = now + _rest_seconds(failure, streak, jitter)
    if failure.kind == "quota" and resets_at:
        until = resets_at
    rest = Rest(failure.kind, failure.reason, source, now, until)
    # The gate delays, and never vetoes.
    switch = not gate_holds or streak >= streak_limit
    # What a task has learnt stands: a probe knows less, and another task's lesser trouble does not shorten it.
    current = health.rest(now)
    if current and current.source == "task" and (source == "probe" or current.until > rest.until):
        return Decision(switch or current.kind != failure.kind, Health(streak, current))
    return Decision(switch, Health(streak, rest))


def recovered(health: Health, *, proof: str, began: float, now: float) -> Health:
    """The health after a success.

    `proof` is `task` for anything that really reached the model, `account` if the provider has only accepted the
    credential and told of quota that is left, and otherwise `probe`.
    """
    rest = health.rest(now)
    if rest is None or rest.source != "task":
        return Health()
    is_disproved = proof == "task" or (proof == "account" and rest.kind in ("auth", "quota"))
    if is_disproved and rest.since <= began:
        return Health()
    return health


def _streak_after_failure(health: Health, source: str, began: float, now: float) -> int:
    """Tasks that were under way together, and fail together, count as one failure."""
    earlier = health.last_rest
    if source == "task" and earlier is not None and began < earlier.since <= now:
        return max(1, health.streak)
    return max(1, health.streak + 1)


def _rest_seconds(failure: Failure, streak: int, jitter: float) -> float:
    stated = failure.retry_after
    doublings = min(streak - 1, 16)
    back_off = FIRST_BACK_OFF_SECONDS * 2.0**doublings * (1 + _JITTER_SHARE * jitter)
    back_off = min(back_off, LONGEST_BACK_OFF_SECONDS)
    if failure.is_doubtful:
        return min(stated or back_off, back_off)
    if failure.kind == "quota":
        if stated is None:
            return QUOTA_REST_SECONDS
        return max(stated, SHORTEST_QUOTA_REST_SECONDS)
    if failure.kind in UNMENDED_BY_WAITING:
        return BROKEN_REST_SECONDS
    if failure.kind == "rate_limit" and stated:
        return stated
    return back_off
