"""A task's `verify`: the command that must pass before its answer is accepted."""

from junction.config.settings import Agent, Command
from junction.runner import commands
from junction.runner.answers import Rejected
from junction.runner.scope import Scope
from junction.text import ending

_QUOTED_LENGTH = 8000


class VerifyFailed(Rejected):
    outcome = "verify_failed"


async def verify(command: Command, task_scope: Scope, agent: Agent) -> None:
    scope = task_scope.part(":verify")
    # It runs code that any of the run's agents may have written, so it gets no secret that one of them lacks.
    is_alone = scope.history.agents.keys() == {agent.name}
    withheld = dict.fromkeys(scope.agents.secrets.routed(but_to=agent if is_alone else None))
    finished = await commands.run_command(command, scope, withheld, is_a_check=True)
    if finished.code != 0:
        printed = [ending(scope.redact(stream.text), _QUOTED_LENGTH) for stream in (finished.stdout, finished.stderr)]
        raise VerifyFailed("\n".join([f"the check afterwards {finished.ending}.", *filter(None, printed)]))
