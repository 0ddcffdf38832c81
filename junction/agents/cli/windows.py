"""From the figures that a CLI gives for its usage windows to a `Quota`. Any of them may be missing or odd."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from junction.agents.quota import Quota, Window

FULL_PERCENT = 100.0
_GUESSED_OVERAGE_SECONDS = 3600
"""For an overage whose end the CLI does not tell."""
_LONGEST_WINDOW_SECONDS = 366 * 86400


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def number(value: object) -> float | None:
    """None unless it is finite and not negative."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= sys.float_info.max:
        return float(value)
    return None


def reset_time(value: object, now: float) -> float | None:
    """None unless it could be the end of a window, in seconds since 1970."""
    moment = number(value)
    if moment is None or abs(moment - now) > _LONGEST_WINDOW_SECONDS:
        return None
    return moment


def window(name: str, percent: object, resets_at: object, model: str | None, now: float) -> Window | None:
    used = number(percent)
    if used is None:
        return None
    return Window(name, min(round(used, 2), FULL_PERCENT), reset_time(resets_at, now), model)


def full(windows: Iterable[Window], model: str | None, now: float) -> list[Window]:
    """Those that leave nothing for this model."""
    found = []
    for one in windows:
        counts_the_model = one.model is None or one.model in (model or "").lower()
        has_reset = one.resets_at is not None and one.resets_at <= now
        if one.used_percent >= FULL_PERCENT and counts_the_model and not has_reset:
            found.append(one)
    return found


def title(one: Window) -> str:
    """Such as `5h`, or `7d opus`."""
    return f"{one.name} {one.model or ''}".strip()


def last_reset(windows: Iterable[Window]) -> float | None:
    return max((one.resets_at for one in windows if one.resets_at), default=None)


def reading(windows: Iterable[Window], spent: Sequence[Window], now: float, *, is_billed: bool) -> Quota:
    """`spent` are the windows that leave nothing for the model in use. Then its requests are billed, or refused."""
    overage_until = None
    if is_billed:
        overage_until = last_reset(spent) or now + _GUESSED_OVERAGE_SECONDS
    limited_model = None
    if spent and all(one.model for one in spent):
        limited_model = spent[0].model
    return Quota(tuple(windows), now, overage_until, limited_model)
