"""What the commands that work on the config's agents share."""

import asyncio
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

from junction.cli.common import config_path
from junction.config import loading
from junction.config.settings import Settings
from junction.process import clock
from junction.process.signals import on_stop

T = TypeVar("T")


def current_settings() -> Settings:
    return loading.load_config(config_path(Path.cwd()), Path.cwd())


def complete(work: Coroutine[Any, Any, T]) -> T:
    """Run the work to its end. A signal ends the probes that are under way, and then the command."""

    async def stoppable() -> T:
        working = asyncio.create_task(work)
        on_stop(working.cancel)
        return await working

    try:
        return clock.run(stoppable())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
