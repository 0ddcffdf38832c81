"""A live process that matches."""

import os
import re
from contextlib import suppress

import psutil

from junction.agents.secrets import Secrets
from junction.config.settings import Agent, Probe
from junction.failover.policy import Failure
from junction.failover.probes.threads import in_thread
from junction.text import one_line

TIMEOUT_SECONDS = 10.0
IS_FREE = True


async def check(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    return await in_thread(lambda: _search(probe))


def _search(probe: Probe) -> Failure | None:
    own = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    for candidate in psutil.process_iter():
        with suppress(psutil.Error):
            if candidate.pid not in own and _matches(candidate, probe) and candidate.status() != psutil.STATUS_ZOMBIE:
                return None
    wanted = " ".join(filter(None, [probe.name, probe.exe_contains, *probe.cmdline_contains]))
    return Failure("crash", f"no live process matches `{one_line(wanted)}`")


def _matches(candidate: psutil.Process, probe: Probe) -> bool:
    if probe.name and candidate.name().lower() != probe.name.lower():
        return False
    if probe.exe_contains and probe.exe_contains.lower() not in candidate.exe().lower():
        return False
    line = " ".join(candidate.as_dict(["cmdline"])["cmdline"] or ()).lower()
    # Cron starts `tick` and `failback` in the same minute, so one may well meet the other.
    is_junction = re.search(r"(?:^|[/\\ ])junction(?:\.exe)?['\"]? (?:.* )?(?:tick|failback|status|doctor)\b", line)
    return not is_junction and all(piece.lower() in line for piece in probe.cmdline_contains)
