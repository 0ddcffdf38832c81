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
_BEFORE_FEEDER = b"{ _junction_feeds && :; "
_AFTER_FEEDER = b"; }"
_ON_ONE_LINE = ("command", "declaration_command", "unset_command", "redirected_statement", "file_redirect")
_HERE_DOCUMENT = re.compile(
    rb"""(?<!<)(?P<operator><<(?P<indented>-)?[ \t]*(?:(?P<quote>['"])|\\)?(?P<end>[\w.-]++)(?(quote)(?P=quote)))"""
    rb"(?P<rest>.*\n)(?P<text>(?:.*\n)*?(?(indented)\t*)(?P=end)$)",
    re.MULTILINE,
)
_LINE_END = re.compile(rb"(?<!\\)\n")
_PLAIN_WORDS = re.compile(r"[\w./+-]+(?: [\w./+=:,@%-]+)*", re.ASCII)
_MAY_HAVE_A_PIPE = re.compile(r"(?<!\|)\|(?!\|)")


@cache
def program() -> str:
    """The shell that runs a recipe's strings: bash, or else `sh`."""
    bash = shutil.which("bash")
    if not bash:
        return "sh"
    # The one that comes with Windows starts another system, with other files.
    windows_folder = os.environ.get("SYSTEMROOT")
    if windows_folder is not None and bash.lower().startswith(windows_folder.lower()):
        return "sh"
    return bash


def is_plain(script: str) -> bool:
    """Whether it is one program and its arguments, with nothing for a shell to expand, unquote or redirect."""
    return bool(_PLAIN_WORDS.fullmatch(script))


def strict(script: str) -> str:
    """The script, made to stop at its first failure."""
    if not _MAY_HAVE_A_PIPE.search(script):
        return _STOPS + script
    source = script.encode(errors="surrogateescape")
    root = _parse(source)
    # A script that the parser does not understand runs as it is. A failure in it still counts.
    if root is not None:
        pipelines = _nodes_of_type(root, "pipeline")
        if not pipelines:
            return _STOPS + script
        source = _with_feeders_wrapped(source, pipelines)
    preamble = _STOPS + _STOPS_IN_PIPES
    if _EXPORTS_FUNCTIONS.search(script):
        preamble += "export -f _junction_feeds; "
    return preamble + source.decode(errors="surrogateescape")


def _with_feeders_wrapped(source: bytes, pipelines: list["Node"]) -> bytes:
    insertions = []
    for pipeline in pipelines:
        for start, end in _feeders(pipeline):
            insertions.append((start, _BEFORE_FEEDER))
            insertions.append((end, _AFTER_FEEDER))
    # From the end, so that no insertion moves the place of one that is still to come.
    for position, text in sorted(insertions, reverse=True):
        source = source[:position] + text + source[position:]
    return source


def _parse(source: bytes) -> "Node | None":
    """The script's syntax tree, or None if the parser cannot be trusted with this script."""
    import tree_sitter
    import tree_sitter_bash

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    source = _without_here_documents(source)
    while True:
        root = parser.parse(source).root_node
        if root.has_error or _nodes_of_type(root, "heredoc_start"):
            return None
        missed = min(_missed_line_ends(root, source), default=None)
        if missed is None:
            return root
        source = _without_comments(root, source)
        source = source[:missed] + b";" + source[missed + 1 :]  # It means the same, and moves nothing.


def _without_comments(root: "Node", source: bytes) -> bytes:
    """Each comment becomes blanks of the same length."""
    for comment in _nodes_of_type(root, "comment"):
        start, end = comment.byte_range
        source = source[:start] + b" " * (end - start) + source[end:]
    return source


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
        elif node.type == "word":
            gaps = [node.byte_range]
        else:
            continue
        for start, end in gaps:
            line_end = _LINE_END.search(source, start, end)
            if line_end:
                yield line_end.start()


def _nodes_of_type(root: "Node", node_type: str) -> list["Node"]:
    return [node for node in _nodes(root) if node.type == node_type]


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
            words = (first.text or b"").split()
            if words[:1] != [b"jobs"]:  # Inside braces it would see no jobs.
                yield first.start_byte, command.end_byte


def _own_start(command: "Node") -> "Node":
    """The parser counts the `cd x &&` of `cd x && make 2>&1 | tee` to the pipe, and a `!` too. The shell does not."""
    body: Node | None = command
    if command.type == "redirected_statement":
        body = command.child_by_field_name("body")
    if body is not None and body.type in ("list", "pipeline", "negated_command"):
        return _own_start(body.named_children[-1])
    return command
