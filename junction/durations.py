"""Durations as people write them: `90`, `90s`, `5m`, `1h30m`."""

import re

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(ms|s|m|h|d|$) ?"
_SHAPE = r"[0-9.]+|(?:[0-9.]+ ?(?:ms|s|m|h|d) ?)+"


def parse(value: str | float) -> float:
    """The duration in seconds. Raises ValueError for text that is not one."""
    if not isinstance(value, str):
        return float(value)
    if not re.fullmatch(_SHAPE, value) or re.sub(_PART, "", value):
        raise ValueError(f"`{value}` is not a duration; write seconds, or text such as 90s, 5m or 1h30m")
    return sum(float(number) * _SECONDS[unit or "s"] for number, unit in re.findall(_PART, value))


def parse_setting(key: str, value: str | float) -> float:
    """The seconds that a setting stands for. Only a setting whose key ends in `wait` may be 0."""
    seconds = parse(value)
    if seconds == 0 and not key.endswith("wait"):
        raise ValueError("this duration must be more than 0; leave it out for the default")
    return seconds


def spell(seconds: float) -> str:
    """A duration as text in at most two units, such as `1.5s`, `2m5s` or `1h30m`."""
    if seconds < 59.95:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    minutes, seconds_over = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours and minutes:
        return f"{hours}h{minutes}m"
    if hours:
        return f"{hours}h"
    if seconds_over:
        return f"{minutes}m{seconds_over}s"
    return f"{minutes}m"
