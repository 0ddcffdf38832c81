"""A recipe's shell strings, which stop at their first failure.

That is bash's `-e` and `pipefail`. But those also fail `git log | head`, whose first command is ended by SIGPIPE once
the second has had enough. No option forgives that, so each command that feeds a pipe is wrapped in code that does.
"""

import os
import re
import shutil
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

# All of this stays on the script's first line, so that the shell's errors name the right lines.
_STOPS = "set -e; command -v shopt >/dev/null && { shopt -s inherit_errexit 2>/dev/null || :; }; "
_STOPS_IN_PIPES = (
    "command set -o pipefail 2>/dev/null || "
    "{ echo 'this sh cannot tell a failure inside a pipe; install bash' >&2; exit 127; }; "
    """_junction_feeds() { set -- $?; trap '[ $? != 141 ] || exit 0' EXIT; trap 'exit 141' PIPE; return $1; }; """
)
_EXPORTS_FUNCTIONS = re.compile(r"\b(?:export|declare|typeset) +-x?f")
_BEFORE, _AFTER = b"{ _junction_feeds && :; ", b"; }"
_ON_ONE_LINE = ("command", "declaration_command", "unset_command", "redirected_statement", "file_redirect")
_HERE_DOCUMENT = re.compile(
    rb"""(?<!<)(?P<operator><<(?P<indented>-)?[ \t]*(?:(?P<quote>['"])|\\)?(?P<end>[\w.-]++)(?(quote)(?P=quote)))"""
    rb"(?P<rest>.*\n)(?P<text>(?:.*\n)*?(?(indented)\t*)(?P=end)$)",
    re.MULTILINE,
)
_LINE_END = re.compile(rb"(?<!\\)\n")
_MAY_HAVE_A_PIPE = re.compile(r"(?<!\|)\|(?!\|)")


@cache
def program() -> str:
    """Bash, or else `sh`."""
    found = shutil.which("bash")
    # The one that comes with Windows starts another system, with other files.
    is_usable = found and not found.lower().startswith(os.environ.get("SYSTEMROOT", "\0").lower())
    return found if found and is_usable else "sh"


def strict(script: str) -> str:
    """The script, made to stop at its first failure."""
    if not _MAY_HAVE_A_PIPE.search(script):
        return _STOPS + script
    source = script.encode(errors="surrogateescape")
    root = _parse(source)
    pipelines = [node for node in _nodes(root) if node.type == "pipeline"] if root else []
    if root and not pipelines:
        return _STOPS + script
    # A script that the parser does not understand runs as it is. A failure in it still counts.
    spans = [span for pipeline in pipelines for span in _feeders(pipeline)]
    insertions = [(start, _BEFORE) for start, _ in spans] + [(end, _AFTER) for _, end in spans]
    for position, text in sorted(insertions, reverse=True):
        source = source[:position] + text + source[position:]
    exported = "export -f _junction_feeds; " if _EXPORTS_FUNCTIONS.search(script) else ""
    return _STOPS + _STOPS_IN_PIPES + exported + source.decode(errors="surrogateescape")


def _parse(source: bytes) -> "Node | None":
    """None if the parser cannot be trusted with it."""
    import tree_sitter
    import tree_sitter_bash

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    source = _without_here_documents(source)
    while not (root := parser.parse(source).root_node).has_error:
        if any(node.type == "heredoc_start" for node in _nodes(root)):
            break
        missed = min(_missed_line_ends(root, source), default=None)
        if missed is None:
            return root
        for start, end in [node.byte_range for node in _nodes(root) if node.type == "comment"]:
            source = source[:start] + b" " * (end - start) + source[end:]
        source = source[:missed] + b";" + source[missed + 1 :]  # It means the same, and moves nothing.
    return None


def _without_here_documents(source: bytes) -> bytes:
    """The parser takes some of their text for commands. Each becomes a `<file` and blanks, of the same length."""
    while found := _HERE_DOCUMENT.search(source):
        redirect = b"<".ljust(len(found["operator"]), b"x")
        blanked = redirect + found["rest"] + b" " * len(found["text"])
        source = source[: found.start()] + blanked + source[found.end() :]
    return source


def _missed_line_ends(root: "Node", source: bytes) -> Iterator[int]:
    """After a long pipe, the parser may take the next lines for more arguments of its last command."""
    for node in _nodes(root):
        if node.type in _ON_ONE_LINE:
            gaps = [(one.end_byte, other.start_byte) for one, other in pairwise(node.children)]
        else:
            gaps = [node.byte_range] if node.type == "word" else []
        yield from (found.start() for gap in gaps if (found := _LINE_END.search(source, *gap)))


def _nodes(root: "Node") -> Iterator["Node"]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        waiting += node.children
        yield node


def _feeders(pipeline: "Node") -> Iterator[tuple[int, int]]:
    """Where each command begins and ends whose output goes into the pipe."""
    for command, following in pairwise(pipeline.children):
        if following.type in ("|", "|&"):
            first = _own_start(command)
            if (first.text or b"").split()[:1] != [b"jobs"]:  # Inside braces it would see no jobs.
                yield first.start_byte, command.end_byte


def _own_start(command: "Node") -> "Node":
    """The parser counts the `cd x &&` of `cd x && make 2>&1 | tee` to the pipe, and a `!` too. The shell does not."""
    body = command.child_by_field_name("body") if command.type == "redirected_statement" else command
    if body is not None and body.type in ("list", "pipeline", "negated_command"):
        return _own_start(body.named_children[-1])
    return command
