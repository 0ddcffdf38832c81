"""Checks on the kinds of value that both configs and recipes hold: commands and durations."""

import os
import re
import sys
from collections.abc import Callable

from junction import durations, shell
from junction.config.read.document import Field
from junction.config.settings import Command

_TEMPLATE_IN_SHELL = (
    "{{ }} cannot stand in a shell string, where a value could run as code. "
    'Use the list form, such as [echo, "{{ inputs.x }}"], or set env: {X: "{{ inputs.x }}"} and write "$X"'
)


def duration(field: Field) -> float | None:
    if not field:
        return None
    try:
        return durations.parse_setting(str(field.path[-1]), field.value)
    except ValueError as error:
        field.complain(str(error))
        return None


def variable(name: str, value: str | None) -> str | None:
    """A variable's value, with `~`, `$HOME` and its own name filled in as a shell would, as in `PATH: ~/bin:$PATH`."""
    if value is None:
        return None
    if "~" not in value and "$" not in value:
        return value
    known = {name: os.environ.get(name, ""), "HOME": os.path.expanduser("~")}  # noqa: PTH111 - this one never raises
    if not known[name]:  # An empty entry in a search path means the current folder.
        value = _without_own_entry(name, value)
    # In `host:~/app` the home is another's, so only a search path has a `~` after a colon filled in.
    is_search_path = name.endswith(("PATH", "DIRS"))
    entry_start = "(?:^|(?<=:))" if is_search_path else "^"
    names = "|".join(map(re.escape, known))
    pattern = rf"{entry_start}~(?=[/:]|$)|\$(?P<bare>{names})\b|\$\{{(?P<braced>{names})\}}"
    return re.sub(pattern, lambda found: known[found["bare"] or found["braced"] or "HOME"], value)


def _without_own_entry(name: str, value: str) -> str:
    """Take `$NAME` or `${NAME}` out of a search path, together with its colon."""
    escaped_name = re.escape(name)
    own_entry = rf"\$(?:{escaped_name}\b|\{{{escaped_name}\}})"
    return re.sub(rf":{own_entry}(?=:|$)|^{own_entry}:", "", value)


def command(field: Field, read_argument: Callable[[Field], str]) -> Command:
    """A shell string, or a list whose items are each read by `read_argument`."""
    if not isinstance(field.value, str):
        return tuple(read_argument(item) for item in field.items())
    markup = re.search(r"\{\{|\{%-? ", field.value)
    if markup:
        line = field.value.count("\n", 0, markup.start()) + 1
        field.complain(_TEMPLATE_IN_SHELL, lines_in=line)
    return field.value


def allowed_command(field: Field) -> str:
    """An entry of `allow`. A last ` *` or `:*`, as the CLIs' own rules have it, says only what holds anyway."""
    words = re.sub(r"[ :]\*$", "", " ".join(field.value.split()))
    if not shell.is_plain(words):
        field.complain(
            "must be a program and its first arguments, such as `pytest` or `npm test`, with no quote, variable, "
            "pattern or operator; any further arguments are allowed"
        )
    return words


def own_command(field: Field) -> Command:
    """A command that belongs to its file, not to the workspace: an agent's, a probe's, a gate's or a secret's."""
    argv = command(field, _fixed_argument)
    if isinstance(argv, str) or not argv:
        return argv
    program, *arguments = argv
    is_relative_path = re.match(r"[^/\\]+[/\\]", program)
    if not is_relative_path:
        return argv
    program_path = Field(field.document, field.path, program).as_path()
    return (str(program_path), *arguments)


def _fixed_argument(field: Field) -> str:
    """An argument that is rendered at once, and so may use only `here` and `python`."""
    text: str = field.value
    if not re.search(r"\{[{%]", text):
        return text
    # Jinja loads only here, so that a plain config costs `tick` nothing for it.
    from junction import templates
    from junction.config.build.references import Visible

    names = {"here": str(field.folder), "python": sys.executable}
    if Visible(frozenset(names)).check(field.value, field.complain):
        try:
            return templates.render(text, names)
        except templates.TemplateError as error:
            field.complain(str(error))
    return text
