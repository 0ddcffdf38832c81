"""A recipe's shell strings, which stop at their first failure.

That is bash's `-e` and `pipefail`. But those also fail `git log | head`, whose first command is ended by SIGPIPE once
the second has had enough. No option forgives that, so each command that feeds a pipe is wrapped in code that does.
"""

import os
import re
import shutil
from collections.abc import Iterator
from functools import cache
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
_BEFORE, _AFTER = b"{ _junction_feeds && :; ", b"; }"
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
    import tree_sitter
    import tree_sitter_bash

    source = script.encode(errors="surrogateescape")
    root = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(source).root_node
    pipelines = list(_pipelines(root))
    if not pipelines and not root.has_error:
        return _STOPS + script
    # A script that the parser does not understand runs as it is. A failure in it still counts.
    spans = [] if root.has_error else [span for pipeline in pipelines for span in _feeders(pipeline)]
    insertions = [(start, _BEFORE) for start, _ in spans] + [(end, _AFTER) for _, end in spans]
    for position, text in sorted(insertions, reverse=True):
        source = source[:position] + text + source[position:]
    return _STOPS + _STOPS_IN_PIPES + source.decode(errors="surrogateescape")


def _pipelines(root: "Node") -> Iterator["Node"]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        waiting += node.children
        if node.type == "pipeline":
            yield node


def _feeders(pipeline: "Node") -> Iterator[tuple[int, int]]:
    """Where each command begins and ends whose output goes into the pipe."""
    for command, following in zip(pipeline.children, pipeline.children[1:], strict=False):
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
