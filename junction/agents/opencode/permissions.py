"""An access level as OpenCode's permissions.

The last rule that matches decides, and a profile's come after the user's. So the user's are repeated here. Nothing may
ask, or that ends the run without an answer.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from junction.agents.cli import settings_in
from junction.agents.cli.stream import SERVER_NAME

_READING = ("read", "glob", "grep", "list", "todowrite", "skill", f"{SERVER_NAME}_*")
_TOOLS = {"read": _READING, "edit": (*_READING, "edit")}
_OFF_LIMITS = {
    "read": {"*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
    # What is written there runs as a command.
    "edit": dict.fromkeys([".git", ".git/*", "*/.git", "*/.git/*", "*.opencode/*", "*opencode.json*"], "deny"),
}


def command_patterns(with_any_arguments: Iterable[str], exact: str | None) -> dict[str, str]:
    """A last ` *` also matches the command alone."""
    patterns = {f"{command} *": "allow" for command in with_any_arguments}
    if patterns:
        patterns["*>*"] = "deny"  # It takes a redirection, to any file, for one more argument.
    if exact:
        patterns[exact] = "allow"
    return patterns


def permissions_for(
    access: str,
    trusted: Iterable[Path],
    untrusted: Iterable[Path],
    readable: list[Path],
    editable: list[str],
    commands: dict[str, str],
) -> dict[str, Any]:
    """The rules in the `trusted` config files hold as they are. The `untrusted` ones can only deny.

    `readable` are folders that it may read wherever they are, and under `edit` it may write in those that are
    `editable` too. `commands` are the rules for its shell.
    """
    if access == "full":
        return {"*": "allow", "question": "deny"}
    own = settings_in(trusted, "permission")
    added = settings_in(untrusted, "permission")
    permissions: dict[str, Any] = {"*": "deny"}
    for tool in _TOOLS[access]:
        rules = {"*": "allow"} | _rules(own.get(tool, []))
        if tool == "edit" and readable:
            rules = _outside_only_in(editable, rules)
        denied = {pattern: verdict for pattern, verdict in _rules(added.get(tool, [])).items() if verdict == "deny"}
        for pattern, verdict in (_OFF_LIMITS.get(tool, {}) | denied).items():
            rules.pop(pattern, None)  # So that it comes last.
            rules[pattern] = verdict
        permissions[tool] = rules if len(rules) > 1 else rules["*"]
    if commands:
        permissions["bash"] = {"*": "deny"} | commands
        for pattern, verdict in _rules(own.get("bash", [])).items():
            if verdict == "deny" and pattern != "*":
                permissions["bash"].pop(pattern, None)
                permissions["bash"][pattern] = verdict
    if readable:
        permissions["external_directory"] = {f"{folder}/*": "allow" for folder in readable}
    return permissions


def _outside_only_in(folders: list[str], rules: dict[str, str]) -> dict[str, str]:
    """Leave to read an outside folder would be leave to edit there too."""
    inside = {pattern: verdict for pattern, verdict in rules.items() if pattern != "../*"}
    outside = {"../*": "deny"}
    if rules["*"] == "allow":
        outside |= {f"{folder}/*": "allow" for folder in folders if folder.startswith("../")}
    return inside | outside


def _rules(settings: list[Any]) -> dict[str, str]:
    """A tool's setting is one verdict, or one for each pattern."""
    rules = {}
    for setting in settings:
        if not isinstance(setting, dict):
            setting = {"*": setting}
        for pattern, verdict in setting.items():
            rules[pattern] = "deny" if verdict == "deny" else "allow"
    return rules
