"""Time, tokens and cost, added up."""

from dataclasses import dataclass
from typing import Any

from junction.agents.usage import Usage


@dataclass
class TotalUsage:
    seconds: float = 0.0
    tasks: int = 0
    attempts: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    reported_cost_usd: float = 0.0
    estimated_cost_usd: float = 0.0
    attempts_with_cost: int = 0

    def add(self, usage: Usage) -> None:
        if usage.input_tokens is not None:
            self.input_tokens = (self.input_tokens or 0) + usage.input_tokens
            self.output_tokens = (self.output_tokens or 0) + (usage.output_tokens or 0)
        if usage.cost_usd is not None:
            self.reported_cost_usd += usage.cost_usd
            self.attempts_with_cost += 1
        self.estimated_cost_usd += usage.estimated_cost_usd or 0

    def summary(self) -> dict[str, Any]:
        """A cost that was not reported is unknown, and so is any sum that it is part of."""
        reported = round(self.reported_cost_usd, 6)
        is_cost_known = self.attempts_with_cost == self.attempts
        return {
            "seconds": round(self.seconds, 3),
            "attempts": self.attempts,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "cost_usd": reported if is_cost_known else None,
            "reported_cost_usd": reported,
            "estimated_cost_usd": round(self.estimated_cost_usd, 6),
        }
