"""The probes that cost no tokens: `tcp`, `http` and `process`. Each of them blocks, so it runs in a thread."""

import asyncio
import os
import re
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from junction.agents.secrets import Secrets
from junction.config.addresses import is_loopback
from junction.config.settings import Agent, Probe
from junction.failover.policy import Failure
from junction.redaction import Redactor
from junction.text import one_line

if TYPE_CHECKING:
    import psutil

T = TypeVar("T")

_MAX_BODY_BYTES = 2**20
_MAX_REFUSAL_BYTES = 2000
_JUNCTION_COMMAND = r"(?:^|[/\\ ])junction(?:\.exe)?['\"]? (?:.* )?(?:tick|failback|status|doctor)\b"


async def check_tcp(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    """Passes if the port takes a connection."""
    await _in_thread(lambda: _connect(probe))
    return None


async def check_http(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    """Passes if the URL answers with a good status, and with a body that `expect` and `forbid` allow."""
    return await _in_thread(lambda: _get(probe, secrets.redactor))


async def check_process(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    """Passes if a live process matches."""
    return await _in_thread(lambda: _search_processes(probe))


def _connect(probe: Probe) -> None:
    host, _, port = probe.address.rpartition(":")
    connection = socket.create_connection((host.strip("[]"), int(port)), probe.timeout)
    connection.close()


def _get(probe: Probe, redactor: Redactor) -> Failure | None:
    from urllib.error import HTTPError
    from urllib.request import ProxyHandler, build_opener

    from junction.failover.probes.judging import failure_of, judge

    proxies: dict[str, str] | None = None  # None stands for the environment's.
    if is_loopback(urlsplit(probe.address).hostname or ""):
        proxies = {}
    opener = build_opener(ProxyHandler(proxies))
    bytes_to_read = _MAX_BODY_BYTES if probe.expect or probe.forbid else 0
    try:
        with opener.open(probe.address, timeout=probe.timeout) as response:
            body = response.read(bytes_to_read)
    except HTTPError as refusal:
        said = refusal.read(_MAX_REFUSAL_BYTES).decode(errors="replace")
        evidence = f"{said} (HTTP {refusal.code})"
        if "retry-after" in refusal.headers:
            evidence += f" retry-after: {refusal.headers['retry-after']}"
        return failure_of(redactor, evidence)
    return judge(probe, body.decode(errors="replace"), redactor)


def _search_processes(probe: Probe) -> Failure | None:
    import psutil

    own_ids = {parent.pid for parent in psutil.Process().parents()}
    own_ids.add(os.getpid())
    for candidate in psutil.process_iter():
        if candidate.pid in own_ids:
            continue
        with suppress(psutil.Error):
            if _matches(candidate, probe) and candidate.status() != psutil.STATUS_ZOMBIE:
                return None
    wanted = " ".join(filter(None, [probe.name, probe.exe_contains, *probe.cmdline_contains]))
    return Failure("crash", f"no live process matches `{one_line(wanted)}`")


def _matches(candidate: "psutil.Process", probe: Probe) -> bool:
    if probe.name and candidate.name().lower() != probe.name.lower():
        return False
    if probe.exe_contains and probe.exe_contains.lower() not in candidate.exe().lower():
        return False
    arguments = candidate.as_dict(["cmdline"])["cmdline"] or ()
    command_line = " ".join(arguments).lower()
    # Cron starts `tick` and `failback` in the same minute, so one may well meet the other.
    if re.search(_JUNCTION_COMMAND, command_line):
        return False
    return all(piece.lower() in command_line for piece in probe.cmdline_contains)


async def _in_thread(work: Callable[[], T]) -> T:
    """Unlike asyncio's own threads, this one does not hold up the exit while a name lookup hangs."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
