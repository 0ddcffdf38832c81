"""How a step, an item or a task ended."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from junction.errors import GitError, JunctionError
from junction.values import frozen


class Fatal(JunctionError):
    """Ends the whole run, whatever `continue_on_error` says."""


@contextmanager
def stopping_the_run(doing: str) -> Iterator[None]:
    """Trouble with the disk is not a step's failure, to be tolerated or retried. The run stops, and can be resumed."""
    try:
        yield
    except OSError as error:
        raise Fatal(f"cannot {doing}: {error.filename or 'the disk'}: {error.strerror}") from error
    except GitError as error:
        raise Fatal(f"cannot {doing}: {error}") from error


@frozen
class Result:
    status: str
    """`succeeded`, `failed`, `skipped`, `parked`, or `pending` for what has not run."""
    output: Any = None
    agent: str | None = None
    exit_code: int | None = None
    error: str | None = None
    results: list[dict[str, Any]] | None = None
    changes: list[str] | None = None
    """Of a task in a worktree: the files that its merge has changed."""
    independence: str | None = None
    """Of a task with `prefer_unlike`: how its agent differs from those that it was to be unlike."""
    branch: str | None = None
    """The one that it has delivered."""
    work: dict[str, Any] | None = None
    """Of a step with `branch`: the size of its change, who worked on it, and what that cost."""
    stops: bool | None = None
    """It is a `stop` step's, or holds one that has run. No further step of its recipe starts."""
    is_final: bool | None = None
    """Of a failure: a resume would come to the same."""

    @property
    def ok(self) -> bool:
        return self.status in ("succeeded", "skipped")


def succeeded(output: Any, agent: str | None = None) -> Result:
    return Result("succeeded", output, agent)


def failed(error: str, agent: str | None = None) -> Result:
    return Result("failed", agent=agent, error=error)


def parked(reason: str) -> Result:
    return Result("parked", error=reason)
