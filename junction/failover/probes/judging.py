"""Judges a probe's output: whether the probe has passed, and if not, what kind of failure it shows."""

import re
import time
from dataclasses import replace

from junction.config.settings import Probe
from junction.failover.policy import Failure
from junction.redaction import Redactor


def judge(probe: Probe, text: str, redactor: Redactor) -> Failure | None:
    if probe.forbid and probe.forbid.lower() in text.lower():
        return failure_of(redactor, text, otherwise=f"said `{probe.forbid}`")
    if probe.expect and not _has_word(text, probe.expect):
        return failure_of(redactor, text, otherwise=f"did not say `{probe.expect}`")
    return None


def failure_of(redactor: Redactor, *evidence: str, otherwise: str = "") -> Failure:
    from junction.failover.classifier import classify

    texts = [redactor.text(text) for text in evidence if text.strip()]
    failure = classify(*texts, now=time.time(), otherwise=otherwise)
    # A probe has no task that could be at fault, or could have printed this.
    if failure.kind == "task":
        failure = replace(failure, kind="crash")
    return replace(failure, is_doubtful=False)


def _has_word(text: str, word: str) -> bool:
    pattern = re.escape(word)
    if re.match(r"\w", word):
        # In a stream of JSON, a line break before the word reads \n.
        pattern = r"(?:(?<!\w)|(?<=\\[nrt])|(?<=\d[m]))" + pattern
    if re.search(r"\w$", word):
        pattern += r"(?!\w)"
    return re.search(pattern, text) is not None
