"""Checks on the kinds of value that both configs and recipes hold: commands and durations."""

import os
import re
import sys
from collections.abc import Callable

from junction import durations
from junction.config.read.document import Field
from junction.config.settings import Command

_TEMPLATE_IN_SHELL = (
    "{{ }} cannot stand in a shell string, where a value could run as code. "
    'Use the list form, such as [echo, "{{ inputs.x }}"], or set env: {X: "{{ inputs.x }}"} and write "$X"'
)


def duration(field: Field) -> float | None:
    try:
        return durations.parse_setting(str(field.path[-1]), field.value) if field else None
    except ValueError as error:
        field.complain(str(error))
        return None


def variable(name: str, value: str | None) -> str | None:
    """With what a shell would put there for `~`, `$HOME`, and the variable's own name, as in `PATH: ~/bin:$PATH`."""
    if value is None or ("~" not in value and "$" not in value):
        return value
    known = {name: os.environ.get(name, ""), "HOME": os.path.expanduser("~")}  # noqa: PTH111 - this one never raises
    names = "|".join(map(re.escape, known))
    start = "(?:^|(?<=:))" if name.endswith(("PATH", "DIRS")) else "^"  # In `host:~/app` the home is another's.
    if not known[name]:  # An empty entry in a search path means the current folder.
        own = rf"\$(?:{re.escape(name)}\b|\{{{re.escape(name)}\}})"
        value = re.sub(rf":{own}(?=:|$)|^{own}:", "", value)
    pattern = rf"{start}~(?=[/:]|$)|\$({names})\b|\$\{{({names})\}}"
    return re.sub(pattern, lambda found: known[found[1] or found[2] or "HOME"], value)


def command(field: Field, argument: Callable[[Field], str]) -> Command:
    if not isinstance(field.value, str):
        return tuple(map(argument, field.items()))
    if found := re.search(r"\{\{|\{%-? ", field.value):
        field.complain(_TEMPLATE_IN_SHELL, lines_in=field.value.count("\n", 0, found.start()) + 1)
    return field.value


def own_command(field: Field) -> Command:
    """A command that belongs to its file, not to the workspace: an agent's, a probe's, a gate's or a secret's."""
    argv = command(field, _fixed_argument)
    if isinstance(argv, tuple) and argv and re.match(r"[^/\\]+[/\\]", argv[0]):
        return (str(Field(field.document, field.path, argv[0]).as_path()), *argv[1:])
    return argv


def _fixed_argument(field: Field) -> str:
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
