"""Watching an agent at work, and stopping it when waiting would be in vain."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from junction import durations, process
from junction.agents import events
from junction.agents.driver import AgentError, TaskError
from junction.agents.secrets import SecretError
from junction.failover.classifier import EXAMINED_LENGTH, classify, providers_message
from junction.failover.policy import UNMENDED_BY_WAITING, Failure
from junction.process import clock
from junction.redaction import Redactor
from junction.text import ending, one_line

RETRY_PATIENCE_SECONDS = 60.0
"""How long a CLI may retry by itself without progress."""
_QUOTED_LENGTH = 400
_REDACTED_LENGTH = 16 * EXAMINED_LENGTH
"""Far more than is examined, since a cut could leave half a secret that nothing recognises."""
_EVIDENT_KINDS: dict[type[Exception], str] = {
    SecretError: "auth",
    process.StartError: "config",
    process.TooMuchOutput: "task",
    TaskError: "task",
}

IdleSeconds = Callable[[], Awaitable[float]]


class Supervisor:
    """It must be told each of the agent's events, with `notice`."""

    def __init__(self, redactor: Redactor, patience: float = RETRY_PATIENCE_SECONDS) -> None:
        self._redactor = redactor
        self._patience_seconds = patience
        self._patience: asyncio.TimerHandle | None = None
        self._stop = asyncio.timeout(None)
        self._failure: Failure | None = None
        self._retried: Failure | None = None
        """What the CLI is retrying after."""
        self._heard_at: float | None = clock.now()
        """None while nobody has the task who could be silent."""

    async def watch(
        self, work: Awaitable[str], idle_timeout: float | None = None, idle_on_hub: IdleSeconds | None = None
    ) -> str | Failure:
        """The answer, or the failure. Either way the agent is gone."""
        silence = None
        if idle_timeout:
            silence = asyncio.create_task(self._notice_silence(idle_timeout, idle_on_hub))
        try:
            async with self._stop:
                return await work
        except TimeoutError:
            assert self._failure is not None
            return self._failure
        except AgentError as error:
            return self._judge(error)
        except tuple(_EVIDENT_KINDS) as error:
            reason = one_line(self._redactor.text(str(error)), _QUOTED_LENGTH)
            return Failure(_EVIDENT_KINDS[type(error)], reason)
        finally:
            self._end_patience()
            if silence:
                silence.cancel()

    def notice(self, event: events.AgentEvent) -> None:
        match event:
            case events.Heard():
                self._heard_at = clock.now()
            case events.AwaitingPeer():
                self._heard_at = None
            case events.Retrying():
                self._notice_retry(event.error)
            case events.SandboxFailed():
                self.give_up(Failure("config", one_line(self._redactor.text(event.cause), _QUOTED_LENGTH)))
        if isinstance(event, events.Progress):
            self._end_patience()

    def _judge(self, error: AgentError) -> Failure:
        output = self._redactor.text(error.output[-_REDACTED_LENGTH:])
        message = providers_message(output)
        evidence = list(error.evidence)
        if message:
            evidence.append(message)
        failure = self._classify(*evidence, otherwise=error.ending)
        if failure.kind == "crash" and output.strip() and not evidence:
            last_output = one_line(ending(output, _QUOTED_LENGTH), 2 * _QUOTED_LENGTH)
            return Failure("crash", f"{error.ending}: {last_output}")
        if failure.is_doubtful and message:
            return self._classify(message, otherwise=error.ending)
        if error.is_a_cli:
            return replace(failure, is_doubtful=False)
        # Nobody else is tried for a failure of the task, so that needs more than a likeness.
        if failure.is_doubtful and failure.kind == "task":
            return replace(failure, kind="crash")
        return failure

    def _classify(self, *evidence: str, otherwise: str = "") -> Failure:
        texts = [self._redactor.text(text[-_REDACTED_LENGTH:]) for text in evidence]
        return classify(*texts, now=time.time(), otherwise=otherwise)

    async def _notice_silence(self, limit: float, idle_on_hub: IdleSeconds | None) -> None:
        silent = 0.0
        while silent < limit:
            await asyncio.sleep(limit - silent)
            silent = limit
            if idle_on_hub:
                silent = await idle_on_hub()
            silent = min(silent, self._seconds_since_heard())
        self.give_up(self._retried or Failure("hang", f"silent for {durations.spell(limit)}"))

    def _seconds_since_heard(self) -> float:
        if self._heard_at is None:
            return 0
        return clock.now() - self._heard_at

    def _notice_retry(self, error: str) -> None:
        failure = replace(self._classify(error), is_doubtful=False)
        self._retried = failure
        if failure.kind in ("quota", *UNMENDED_BY_WAITING):
            self.give_up(failure)
        elif self._patience is None:
            loop = asyncio.get_running_loop()
            self._patience = loop.call_later(self._patience_seconds, lambda: self.give_up(self._retried or failure))

    def _end_patience(self) -> None:
        if self._patience:
            self._patience.cancel()
        self._patience = None
        self._retried = None

    def give_up(self, failure: Failure) -> None:
        if self._failure is None:
            self._failure = failure
            self._stop.reschedule(0)
