"""Tokens, cost and quota as people read them."""

import time
from typing import Any

from junction import durations
from junction.journal.usage import TotalUsage
from junction.text import clock_time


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


def quota(known: dict[str, Any] | None) -> str:
    if known is None:
        return "quota unknown"
    parts = list(map(_window, known["windows"]))
    if known["overage"]:
        parts.append("further use is billed")
    age = max(0, round(time.time() - known["read_at"]))
    return f"{', '.join(parts)}; read {durations.spell(age)} ago"


def _window(window: dict[str, Any]) -> str:
    name = window["name"]
    if window["model"]:
        name += f" {window['model']}"
    reset = "reset unknown"
    if window["resets_at"]:
        reset = f"resets {clock_time(window['resets_at'])}"
    return f"{name}: {window['used_percent']:.0f}% used ({reset})"


def usage(used: TotalUsage) -> str:
    """Empty while nothing is known."""
    if used.input_tokens is None:
        return ""
    return f"{tokens(used.input_tokens)} tokens in, {tokens(used.output_tokens)} out, cost {cost(used)}"
