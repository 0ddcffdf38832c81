"""The usage limits of a Claude subscription, in the two forms in which Claude Code tells of them."""

import re
from contextlib import suppress
from datetime import datetime

from junction.agents.cli import windows
from junction.agents.cli.stream import Json
from junction.agents.cli.windows import number, table
from junction.agents.quota import Quota, Window

_WINDOWS = {
    "five_hour": ("5h", None),
    "seven_day": ("7d", None),
    "seven_day_opus": ("7d", "opus"),
    "seven_day_sonnet": ("7d", "sonnet"),
}
"""The name and the model of each. It has others, which count other products."""
_OF_AN_UNNAMED_MODEL = "seven_day_overage_included"
_OVERAGE_IS_ALLOWED = ("allowed", "allowed_warning")


def of_an_event(info: Json, model: str, now: float) -> Quota | None:
    """From a `rate_limit_event`, whose shares run from 0 to 1. None if that tells nothing."""
    told = table(info.get("unifiedWindows"))
    claim = str(info.get("rateLimitType"))
    told = {claim: info} | told
    if info.get("status") == "rejected":
        told[claim] = {"utilization": 1, "resetsAt": info.get("resetsAt") or table(told[claim]).get("resetsAt")}
    known = dict(_WINDOWS)
    if claim == _OF_AN_UNNAMED_MODEL and model:
        known[claim] = ("7d", _family_of(model))

    found = {}
    for key, (name, family) in known.items():
        figures = table(told.get(key))
        share = number(figures.get("utilization"))
        window = windows.window(name, share and share * 100, figures.get("resetsAt"), family, now)
        if window:
            found[key] = window

    spent = windows.full(found.values(), model, now)
    if info.get("status") == "rejected" and claim in found:
        spent.append(found[claim])
    is_next_billed = bool(spent) and info.get("overageStatus") in _OVERAGE_IS_ALLOWED
    is_billed = info.get("isUsingOverage") is True or is_next_billed
    if not (found or is_billed):
        return None
    quota = windows.reading(found.values(), spent, now, is_billed=is_billed)
    if is_billed and not spent:
        return quota._replace(overage_until=windows.reset_time(info.get("resetsAt"), now) or quota.overage_until)
    return quota


def of_an_answer(limits: Json, model: str | None, now: float) -> Quota | None:
    """From the answer to `get_usage`, whose shares run from 0 to 100. None if that has no window."""
    told = {place: limits.get(key) for key, place in _WINDOWS.items()}
    if isinstance(limits.get("model_scoped"), list):
        for figures in map(table, limits["model_scoped"]):
            if isinstance(figures.get("display_name"), str):
                told["7d", _family_of(figures["display_name"])] = figures
    found: list[Window] = []
    for (name, family), entry in told.items():
        figures = table(entry)
        window = windows.window(name, figures.get("utilization"), _seconds(figures.get("resets_at")), family, now)
        if window:
            found.append(window)
    if not found:
        return None
    spent = windows.full(found, model, now)
    extra = table(limits.get("extra_usage"))
    may_bill = extra.get("is_enabled") is True and (number(extra.get("utilization")) or 0) < windows.FULL_PERCENT
    return windows.reading(found, spent, now, is_billed=may_bill and bool(spent))


def _family_of(model: str) -> str:
    """`opus`, from `claude-opus-4-5` or from `Opus 4.5`."""
    words = re.findall(r"[a-z]+", model.lower().rpartition("claude")[2])
    return words[0] if words else "claude"


def _seconds(iso_time: object) -> float | None:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(str(iso_time)).timestamp()
    return None
