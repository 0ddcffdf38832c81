"""The usage limits of a ChatGPT subscription, as Codex tells of them."""

import re
from collections.abc import Iterator, Sequence

from junction.agents.cli import windows
from junction.agents.cli.stream import Json
from junction.agents.cli.windows import number, table
from junction.agents.quota import Quota, Window

_OF_THE_ACCOUNT = (None, "codex")
"""The id of the limit that counts all models."""
_UNITS = {"d": 1440, "h": 60, "m": 1}
_LONGEST_NAME = 64


def of_snapshots(
    snapshots: Sequence[object], model: str | None, now: float, *, is_refused: bool = False
) -> Quota | None:
    """Each snapshot is one limit: the account's, or a model's. None if they have no window."""
    limits = [_in_snake_case(snapshot) for snapshot in snapshots]
    found = [window for limit in limits for window in _windows_of(limit, now)]
    if not found:
        return None
    if is_refused:
        # With a refusal it stores only the limit that has caused it.
        model = found[0].model
    spent = windows.full(found, model, now)
    is_billed = bool(spent) and not is_refused and any(map(_has_credits, limits))
    quota = windows.reading(found, spent, now, is_billed=is_billed)
    if is_refused:
        return quota._replace(limited_model=model)
    return quota


def _windows_of(limit: Json, now: float) -> Iterator[Window]:
    model = None
    if limit.get("limit_id") not in _OF_THE_ACCOUNT:
        model = str(limit.get("limit_name") or limit["limit_id"]).lower()[:_LONGEST_NAME]
    for place in ("primary", "secondary"):
        figures = _in_snake_case(limit.get(place))
        minutes = number(figures.get("window_minutes") or figures.get("window_duration_mins"))
        name = _length(minutes) or place
        window = windows.window(name, figures.get("used_percent"), figures.get("resets_at"), model, now)
        if window:
            yield window


def _has_credits(limit: Json) -> bool:
    paid = _in_snake_case(limit.get("credits"))
    return paid.get("has_credits") is True or paid.get("unlimited") is True


def _length(minutes: float | None) -> str | None:
    for unit, size in _UNITS.items():
        if minutes and minutes % size == 0:
            return f"{minutes / size:g}{unit}"
    return None


def _in_snake_case(value: object) -> Json:
    """A stored conversation has `used_percent` where the app server has `usedPercent`."""
    return {re.sub(r"(?=[A-Z])", "_", key).lower(): item for key, item in table(value).items()}
