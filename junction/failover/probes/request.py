"""The smallest real task, for a CLI that has no probes."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from junction import agents, files, scratch
from junction.agents.driver import Assignment
from junction.agents.secrets import Secrets
from junction.config.settings import Agent, Probe
from junction.failover.policy import Failure
from junction.failover.supervision import Supervisor

_SMALLEST_TASK = "Reply with the single word OK."
_PATIENCE_SECONDS = 10.0
"""How long the CLI may retry by itself."""


async def check_request(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    supervisor = Supervisor(secrets.redactor, _PATIENCE_SECONDS)

    async def ask() -> str:
        env = await secrets.environment(agent)
        # In an empty folder, so that no project's instructions add to the cost.
        with _empty_folder() as folder:
            assignment = Assignment(agent, _SMALLEST_TASK, folder, env, "read", is_probe=True)
            return await agents.driver_for(agent.cli)(assignment, supervisor.notice).work()

    outcome = await supervisor.watch(ask())
    # If only the task was at fault, the model was reached.
    if isinstance(outcome, Failure) and outcome.kind != "task":
        return outcome
    return None


def _empty_folder() -> AbstractContextManager[Path]:
    """Always the same if it can be, since the CLIs keep something in their homes for each folder they see."""
    try:
        return nullcontext(files.make_folder(files.user_state_folder() / "probes"))
    except OSError:
        return scratch.folder()
