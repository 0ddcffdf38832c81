"""Keeping the machine from going to sleep. Where that cannot be done, nothing is said."""

import asyncio
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from junction.process.running import StartError, start
from junction.process.streams import Tail

_NO_PASSWORD = "--no-ask-password"
_ES_SYSTEM_REQUIRED = 1
_RENEW_SECONDS = 30
"""Windows lets a user choose no less than a minute of idleness before sleep."""


async def stay_awake() -> None:
    """Until this is cancelled, or the process dies."""
    if sys.platform == "win32":
        import ctypes

        # Each call restarts the idle timer. Unlike a lasting state, that lets several tasks do this at once.
        while True:
            ctypes.windll.kernel32.SetThreadExecutionState(_ES_SYSTEM_REQUIRED)
            await asyncio.sleep(_RENEW_SECONDS)
    elif sys.platform == "darwin":
        await _hold("caffeinate", "-i", "-w", str(os.getpid()))
    else:
        await _inhibit("idle:sleep")
        # Over SSH or under cron, blocking sleep is usually refused.
        await _inhibit("idle")


async def _inhibit(what: str) -> None:
    # `cat` ends when its input closes, which the system sees to however this process dies.
    arguments = (f"--what={what}", "--who=junction", "--why=A run is working", "cat")
    complaint = await _hold("systemd-inhibit", _NO_PASSWORD, *arguments)
    if _NO_PASSWORD in complaint:  # A version that lacks this option never asks.
        await _hold("systemd-inhibit", *arguments)


async def _hold(*command: str) -> str:
    """It returns only if the program gives up, and then with what that has printed."""
    printed = Tail()
    if shutil.which(command[0]):
        with suppress(StartError):
            async with start(command, cwd=Path(os.sep), env=os.environ, stdout=printed, stderr=printed) as child:
                await child.wait()
    return printed.text
