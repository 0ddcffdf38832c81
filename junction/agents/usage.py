"""What an attempt has cost."""

from dataclasses import dataclass

_MOST = 10**15


@dataclass(frozen=True)
class Usage:
    """None is unknown, which is not the same as nothing."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    """What is billed."""
    estimated_cost_usd: float | None = None
    """What it would have cost without a subscription."""

    def __post_init__(self) -> None:
        for amount in (self.input_tokens, self.output_tokens, self.cost_usd, self.estimated_cost_usd):
            if amount is not None and not 0 <= amount < _MOST:
                raise ValueError("not an amount")
