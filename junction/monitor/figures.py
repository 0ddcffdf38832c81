"""Tokens and cost as people read them."""

from junction.journal.usage import TotalUsage


def tokens(number: int | None) -> str:
    if number is None:
        return "unknown"
    if number < 10**5:
        return f"{number:,}"
    if number < 10**6:
        return f"{number / 1000:.0f}k"
    return f"{number / 10**6:.1f}M"


def cost(used: TotalUsage) -> str:
    if not used.attempts_with_cost:
        return "unknown"
    parts = [_dollars(used.reported_cost_usd)]
    if used.attempts_with_cost < used.attempts:
        parts.append("+ unknown")
    if used.estimated_cost_usd:
        parts.append(f"(an estimated {_dollars(used.estimated_cost_usd)} by subscription)")
    return " ".join(parts)


def _dollars(amount: float) -> str:
    if 0 < amount < 1:
        return f"${amount:.4f}"
    return f"${amount:.2f}"


def usage(used: TotalUsage) -> str:
    """Empty while nothing is known."""
    if used.input_tokens is None:
        return ""
    return f"{tokens(used.input_tokens)} tokens in, {tokens(used.output_tokens)} out, cost {cost(used)}"
