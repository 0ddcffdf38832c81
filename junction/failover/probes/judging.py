"""What a probe's output says."""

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

    failure = classify(
        *(redactor.text(text) for text in evidence if text.strip()), now=time.time(), otherwise=otherwise
    )
    # A probe has no task that could be at fault, or could have printed this.
    failure = replace(failure, is_doubtful=False)
    return replace(failure, kind="crash") if failure.kind == "task" else failure


def _has_word(text: str, word: str) -> bool:
    # In a stream of JSON, a line break before the word reads \n.
    start = r"(?:(?<!\w)|(?<=\\[nrt])|(?<=\d[m]))" if re.match(r"\w", word) else ""
    end = r"(?!\w)" if re.search(r"\w$", word) else ""
    return re.search(start + re.escape(word) + end, text) is not None
