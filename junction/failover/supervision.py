"""Watching an agent at work, and stopping it when waiting would be in vain."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from junction import durations, process
from junction.agents.driver import AgentError, Report, TaskError
from junction.agents.secrets import SecretError
from junction.failover.classifier import EXAMINED_LENGTH, classify, providers_message
from junction.failover.policy import UNMENDED_BY_WAITING, Failure
from junction.process import clock
from junction.redaction import Redactor
from junction.text import ending, one_line

RETRY_PATIENCE_SECONDS = 60.0
"""How long a CLI may retry by itself without progress."""
_QUOTED_LENGTH = 400
_EVIDENT_KINDS: dict[type[Exception], str] = {
    SecretError: "auth",
    process.StartError: "config",
    process.TooMuchOutput: "task",
    TaskError: "task",
}


async def supervise(
    work: Callable[[], Awaitable[str]],
    report: Report,
    redactor: Redactor,
    *,
    patience: float = RETRY_PATIENCE_SECONDS,
    idle_timeout: float | None = None,
    idle_on_hub: Callable[[], Awaitable[float]] | None = None,
) -> str | Failure:
    """The answer, or the failure. Either way the agent is gone."""
    watch = _Watch(report, redactor, patience)
    report.heard()
    silence = asyncio.create_task(watch.notice_silence(idle_timeout, idle_on_hub)) if idle_timeout else None
    try:
        async with watch.stop:
            return await work()
    except TimeoutError:
        assert watch.failure is not None
        return watch.failure
    except AgentError as error:
        return watch.judge(error)
    except tuple(_EVIDENT_KINDS) as error:
        return Failure(_EVIDENT_KINDS[type(error)], one_line(redactor.text(str(error)), 400))
    finally:
        watch.end_patience()
        if silence:
            silence.cancel()


class _Watch:
    def __init__(self, report: Report, redactor: Redactor, patience: float) -> None:
        self.stop = asyncio.timeout(None)
        self.failure: Failure | None = None
        self._report, self._redactor, self._patience_seconds = report, redactor, patience
        self._patience: asyncio.TimerHandle | None = None
        self._retried: Failure | None = None
        self._on_activity = report.on_activity
        report.on_retry, report.on_activity = self._retrying, self._progressing

    def judge(self, error: AgentError) -> Failure:
        output = self._redactor.text(error.output[-16 * EXAMINED_LENGTH :])
        message = providers_message(output)
        failure = self.classify(*error.evidence, *filter(None, [message]), otherwise=error.ending)
        if failure.kind == "crash" and output.strip() and not (error.evidence or message):
            return Failure("crash", f"{error.ending}: {one_line(ending(output, _QUOTED_LENGTH), 2 * _QUOTED_LENGTH)}")
        if failure.is_doubtful and message:
            return self.classify(message, otherwise=error.ending)
        if error.is_a_cli:
            return replace(failure, is_doubtful=False)
        # Nobody else is tried for a failure of the task, so that needs more than a likeness.
        return replace(failure, kind="crash") if failure.is_doubtful and failure.kind == "task" else failure

    def classify(self, *evidence: str, otherwise: str = "") -> Failure:
        # Redacted before the last cut, which could leave half a secret that nothing recognises.
        texts = [self._redactor.text(text[-16 * EXAMINED_LENGTH :]) for text in evidence]
        return classify(*texts, now=time.time(), otherwise=otherwise)

    async def notice_silence(self, limit: float, idle_on_hub: Callable[[], Awaitable[float]] | None) -> None:
        silent = 0.0
        while silent < limit:
            await asyncio.sleep(limit - silent)
            on_hub = await idle_on_hub() if idle_on_hub else limit
            heard_at = self._report.heard_at
            silent = 0 if heard_at is None else min(clock.now() - heard_at, on_hub)
        self._give_up(self._retried or Failure("hang", f"silent for {durations.spell(limit)}"))

    def end_patience(self) -> None:
        if self._patience:
            self._patience.cancel()
        self._patience = self._retried = None

    def _retrying(self, error: str) -> None:
        failure = self._retried = replace(self.classify(error), is_doubtful=False)
        if failure.kind in ("quota", *UNMENDED_BY_WAITING):
            self._give_up(failure)
        elif self._patience is None:
            loop = asyncio.get_running_loop()
            self._patience = loop.call_later(self._patience_seconds, lambda: self._give_up(self._retried or failure))

    def _progressing(self, activity: str) -> None:
        self.end_patience()
        self._on_activity(activity)

    def _give_up(self, failure: Failure) -> None:
        if self.failure is None:
            self.failure = failure
            self.stop.reschedule(0)
