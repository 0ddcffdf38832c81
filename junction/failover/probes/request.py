"""The smallest real task, for a CLI that has no probes and cannot tell its usage."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from junction import agents, files, scratch
from junction.agents.driver import Assignment
from junction.agents.events import AgentEvent, QuotaRead
from junction.agents.quota import Quota
from junction.agents.secrets import Secrets
from junction.config.settings import Agent
from junction.failover.policy import Failure
from junction.failover.probes import ProbeResult
from junction.failover.supervision import Supervisor

_SMALLEST_TASK = "Reply with the single word OK."
_PATIENCE_SECONDS = 10.0
"""How long the CLI may retry by itself."""


async def check_request(agent: Agent, secrets: Secrets) -> ProbeResult:
    supervisor = Supervisor(secrets.redactor, _PATIENCE_SECONDS)
    quota: Quota | None = None

    def notice(event: AgentEvent) -> None:
        nonlocal quota
        supervisor.notice(event)
        if isinstance(event, QuotaRead):
            quota = event.quota

    async def ask() -> str:
        with smallest_task(agent, await secrets.environment(agent)) as assignment:
            return await agents.driver_for(agent.kind)(assignment, notice).work()

    outcome = await supervisor.watch(ask())
    # If only the task was at fault, the model was reached.
    if isinstance(outcome, Failure) and outcome.kind != "task":
        return ProbeResult("request", outcome, quota=quota)
    return ProbeResult("request", quota=quota, has_reached_the_provider=True)


@contextmanager
def smallest_task(agent: Agent, env: Mapping[str, str]) -> Iterator[Assignment]:
    """In an empty folder, so that no project's instructions add to the cost."""
    with _empty_folder() as folder:
        yield Assignment(agent, _SMALLEST_TASK, folder, env, "read", is_probe=True)


def _empty_folder() -> AbstractContextManager[Path]:
    """Always the same if it can be, since the CLIs keep something in their homes for each folder they see."""
    try:
        return nullcontext(files.make_folder(files.user_state_folder() / "probes"))
    except OSError:
        return scratch.folder()
