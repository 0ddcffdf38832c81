"""The hooks by which a CLI tells `junction.interactive.waking` what its conversations do."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from junction.interactive import waking
from junction.interactive.installing.changes import Change, edited, own_file, unless_empty, without_member
from junction.jsonc import JsonText

_HAS_HOOKS = sys.platform != "win32"
_SHORT_SECONDS = 30
_ENDING_SECONDS = 3
"""Codex allows no more at the end of a conversation."""
_WAITING_SECONDS = 20 * 86400
"""Claude Code ends a hook at its timeout, whose milliseconds must fit 31 bits."""
_REGISTER = "^mcp__junction__register$"
_READ_AND_ANSWER = "^mcp__junction__(read_messages|send_message)$"


class _Wanted(NamedTuple):
    cli_event: str
    event: str
    matcher: str | None = None
    summary: str | None = None
    """With this, the hook runs in the background, and Claude Code shows it when the hook wakes the conversation."""


_MAIL = "Mail is waiting on the junction hub"
_WANTED = {
    "claude": [
        _Wanted("PostToolUse", "registered", _REGISTER),
        _Wanted("UserPromptSubmit", "prompted"),
        _Wanted("PreToolUse", "asking", _READ_AND_ANSWER),
        _Wanted("Stop", "idle", summary=_MAIL),
        _Wanted("StopFailure", "idle", summary=_MAIL),
        _Wanted("SessionStart", "idle", "resume", summary=_MAIL),
        _Wanted("StopFailure", "failed", summary="junction"),
        _Wanted("SessionEnd", "ended"),
    ],
    "codex": [
        _Wanted("PostToolUse", "registered", _REGISTER),
        _Wanted("UserPromptSubmit", "prompted"),
        _Wanted("PermissionRequest", "asking", _READ_AND_ANSWER),
        _Wanted("Stop", "idle"),
        _Wanted("PostModelRequest", "failed"),
        _Wanted("SessionEnd", "ended"),
    ],
}


class Hook(NamedTuple):
    """One that a file of settings has."""

    cli_event: str
    group: int
    position: int
    matcher: str | None
    definition: dict[str, Any]

    @property
    def is_junctions(self) -> bool:
        return f" -m {waking.__name__} " in str(self.definition.get("command"))


def hooks_in(text: str | None) -> Iterator[Hook]:
    for cli_event, groups in _document(text).value.get("hooks", {}).items():
        for number, group in enumerate(groups):
            for position, definition in enumerate(group.get("hooks", [])):
                yield Hook(cli_event, number, position, group.get("matcher"), definition)


def settings_change(cli: str, path: Path, url: str | None, *, may_approve: bool = True) -> Change:
    wanted = [hook for hook in _WANTED[cli] if may_approve or hook.event != "asking"]

    def edit(text: str, url: str | None) -> str:
        if url and _HAS_HOOKS:
            return _with_hooks(text, [(hook.cli_event, hook.matcher, _definition(cli, url, hook)) for hook in wanted])
        return without_hooks(text)

    change = edited(path, edit, url if _HAS_HOOKS else None)
    if change.after != change.before:
        change.outcome = "hooks added" if url else "hooks removed"
    return change


def plugin_change(folder: Path, url: str | None) -> Change:
    from junction.agents.opencode import plugin

    path = folder / "junction.js"
    text = None
    if url and _HAS_HOOKS:
        text = plugin.text_for(_program("opencode", url))
    return own_file(path, text, is_junctions=plugin.is_junctions(path))


def without_hooks(text: str) -> str:
    own = [hook for hook in hooks_in(text) if hook.is_junctions]
    if not own:
        return text
    document = _document(text)
    for hook in reversed(own):
        path: tuple[str | int, ...] = ("hooks", hook.cli_event, hook.group)
        if len(document.value["hooks"][hook.cli_event][hook.group]["hooks"]) > 1:
            path += ("hooks", hook.position)
        document = without_member(document, path)
    return unless_empty(document)


def _with_hooks(text: str, wanted: list[tuple[str, str | None, dict[str, Any]]]) -> str:
    """They go after the user's own, which Codex trusts by their positions."""
    present = [(hook.cli_event, hook.matcher, hook.definition) for hook in hooks_in(text) if hook.is_junctions]
    if len(present) == len(wanted) and all(hook in present for hook in wanted):
        return text
    document = _document(without_hooks(text))
    for cli_event, matcher, definition in wanted:
        group: dict[str, Any] = {"hooks": [definition]}
        if matcher:
            group = {"matcher": matcher} | group
        if cli_event in document.value.get("hooks", {}):
            document = document.with_last_item(("hooks", cli_event), group)
        else:
            document = document.with_member(("hooks", cli_event), [group])
    return document.text


def _document(text: str | None) -> JsonText:
    text = (text or "").removeprefix("\ufeff")
    return JsonText(text if text.strip() else "{}\n")


def _program(cli: str, url: str) -> list[str]:
    # -P and -E keep Python from importing anything from the working folder, also by way of PYTHONPATH.
    return [sys.executable, "-P", "-E", "-m", waking.__name__, cli, url]


def _definition(cli: str, url: str, hook: _Wanted) -> dict[str, Any]:
    """Its command is for any shell. It is silent in a run's seat, and if junction is gone or fails."""
    program = shlex.join([*_program(cli, url), hook.event])
    # A CLI may count input that nobody reads as a failure.
    script = f'said=$(test -z "$JUNCTION_ALIAS" && exec {program} 2>/dev/null); command -p cat >/dev/null; '
    script += 'test -n "$said" || exit 0; printf %s "$said"'
    manner: dict[str, Any] = {"timeout": _SHORT_SECONDS}
    if hook.event == "ended":
        manner = {"timeout": _ENDING_SECONDS}
    if hook.summary:
        script += " >&2; exit 2"
        manner = {"timeout": _WAITING_SECONDS, "asyncRewake": True}
        manner |= {"rewakeSummary": hook.summary, "rewakeMessage": "From junction:"}
    return {"type": "command", "command": shlex.join(["/bin/sh", "-c", script]), **manner}
