"""A recipe's `limits`. What has been used is in the history, so they hold across a resume."""

import asyncio
import math
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

from junction.journal.usage import TotalUsage
from junction.process import system
from junction.runner import waiting

_OPEN_FILES_WANTED = 10_240
"""The most that every version of macOS gives."""
_OPEN_FILES_OF_THE_RUNNER = 64
_OPEN_FILES_OF_A_TASK = 10
"""Its pipes, its connections to the hub, and those of git."""


class Budget:
    def __init__(self, limits: Mapping[str, float], used: TotalUsage) -> None:
        self.limits = limits
        self.used = used
        self.room = asyncio.Semaphore(int(limits.get("max_parallel", sys.maxsize)))


@dataclass(frozen=True)
class Budgets:
    """Of a recipe, and of each recipe around it."""

    all: tuple[Budget, ...] = ()
    wait: bool | None = None
    """As in `Request`."""

    @classmethod
    def of_the_system(cls, wait: bool | None) -> "Budgets":
        """No more tasks and commands at once than there are open files for. macOS allows 256 unless asked."""
        system.allow_open_files(_OPEN_FILES_WANTED)
        most = (system.open_files_allowed() - _OPEN_FILES_OF_THE_RUNNER) // _OPEN_FILES_OF_A_TASK
        return cls((Budget({"max_parallel": max(1, most)}, TotalUsage()),), wait)

    def with_another(self, budget: Budget) -> "Budgets":
        return replace(self, all=(*self.all, budget))

    def strictest(self, name: str, default: float) -> float:
        return min((budget.limits[name] for budget in self.all if name in budget.limits), default=default)

    def refuses_task(self) -> str | None:
        for budget in self.all:
            most = budget.limits.get("max_tasks", math.inf)
            if budget.used.tasks >= most:
                return f"limits.max_tasks ({most:g}) is reached"
        return None

    def refuses_attempt(self) -> str | None:
        for budget in self.all:
            most = budget.limits.get("max_cost_usd", math.inf)
            cost = budget.used.reported_cost_usd
            if cost >= most:
                return f"limits.max_cost_usd ({most:g}) is reached: the agents have reported ${cost:.4g}"
        return None

    @asynccontextmanager
    async def room(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            held.enter_context(waiting.at_work())
            for budget in reversed(self.all):
                await held.enter_async_context(budget.room)
            yield
