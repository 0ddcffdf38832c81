"""A tool call, put together from the updates that tell of it."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from junction.agents.cli.stream import SERVER_NAME, Json, subject_of, text

CHANGING_KINDS = ("edit", "delete", "move")

_ACTIONS = {
    "execute": "run",
    "read": "read",
    "search": "search",
    "fetch": "fetch",
    **dict.fromkeys(CHANGING_KINDS, "edit"),
}
_HUB_TOOL = re.compile(rf"(?:Tool: )?(?:mcp[_.]+)?{SERVER_NAME}[-_./:]+\w+|\w+ \({SERVER_NAME} MCP Server\)")
_KEY_OF_A_PATH = re.compile(r"path|file_?name|^(?:source|destination)$", re.IGNORECASE)
_SHELL = re.compile(r"(?:/usr)?(?:/bin/)?(?:ba|z)?sh")


@dataclass
class Call:
    id: str
    is_titled_by_its_command: bool
    """Elsewhere a title may be the model's own words, which prove nothing."""
    tool: str = ""
    """Its name, or else its first title."""
    title: str = ""
    kind: str = "other"
    status: str = "pending"
    arguments: Json = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    """Every one that any update has named."""
    content: list[Json] = field(default_factory=list)
    raw_output: object = None
    has_asked: bool = False
    is_announced: bool = False

    def update(self, fields: Json) -> None:
        self.title = text(fields.get("title") or self.title)
        self.tool = text(fields.get("name") or self.tool or self.title)
        match fields:
            case {"_meta": {"gemini-cli": {"mcp": {"server_name": str(server), "tool_name": str(tool)}}}}:
                self.tool = f"{server}/{tool}"  # Its title names no server.
        if fields.get("kind") not in (None, "other"):
            self.kind = text(fields["kind"])
        if not self.has_ended:
            self.status = text(fields.get("status") or self.status)
        if isinstance(fields.get("rawInput"), dict):
            self.arguments = self.arguments | fields["rawInput"]
        if fields.get("content") is not None:
            self.content = list(fields["content"])
        self.raw_output = fields.get("rawOutput", self.raw_output)
        named = _paths_in([fields.get("locations"), self.content, self.arguments])
        self.paths = list(dict.fromkeys([*self.paths, *named]))

    @property
    def has_ended(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def command(self) -> str:
        """Empty if it runs none, or does not say which."""
        match self.arguments.get("command") or self.arguments.get("cmd"):
            case _ if self.kind != "execute":
                return ""
            case str(script):
                return script
            case [str(program), "-c" | "-lc", str(script)] if _SHELL.fullmatch(program):
                return script
            case [*words]:
                return shlex.join(map(str, words))
        if self.is_titled_by_its_command:
            return self.title
        return ""

    @property
    def is_for_the_hub(self) -> bool:
        """Its kind does not tell, since some agents guess that from the tool's name."""
        return bool(_HUB_TOOL.fullmatch(self.tool)) and not self.command and not self.paths

    @property
    def action(self) -> str:
        if self.is_for_the_hub:
            return "other"
        if self.kind == "other" and (self.tool == "todowrite" or re.fullmatch(r"Set \d+ todo\(s\)", self.tool)):
            return "plan"
        return _ACTIONS.get(self.kind, "other")

    @property
    def subject(self) -> str:
        if self.action in ("read", "edit") and self.paths:
            return self.paths[0]
        if self.action in ("other", "plan"):
            return subject_of(self.arguments)
        return self.command or subject_of(self.arguments) or self.title

    @property
    def output(self) -> str:
        texts = []
        for part in self.content:
            match part:
                case {"content": {"text": str(words)}}:
                    texts.append(words)
        if texts:
            return "\n".join(texts)
        match self.raw_output:
            case str(words) | {"output": str(words)} | {"content": str(words)} | {"message": str(words)}:
                return words
        return ""

    @property
    def exit_code(self) -> int | None:
        """The protocol has no place for it."""
        match self.raw_output:
            case {"exit_code": int(code)} | {"metadata": {"exit": int(code)}} | {"contents": [{"exitCode": int(code)}]}:
                return code
        return None


def _paths_in(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for inner_key, inner in value.items():
            yield from _paths_in(inner, inner_key)
    elif isinstance(value, list):
        for inner in value:
            yield from _paths_in(inner, key)
    elif isinstance(value, str) and value and _KEY_OF_A_PATH.search(key):
        yield value
