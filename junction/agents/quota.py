"""What a CLI tells of its account's usage limits."""

from typing import NamedTuple


class Window(NamedTuple):
    name: str
    """Its length, such as `5h` or `7d`."""
    used_percent: float
    resets_at: float | None
    model: str | None = None
    """If it counts only one family of models, a word that their names hold, such as `opus`."""


class Quota(NamedTuple):
    windows: tuple[Window, ...]
    read_at: float
    overage_until: float | None = None
    """The included usage is spent, and until then any request is billed on top of the subscription."""
    limited_model: str | None = None
    """Only this family of models has reached a limit. If there is an overage, it is that family's alone."""
