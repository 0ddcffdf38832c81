"""`{% include "FILE" %}`. The text is pasted in when the recipe is loaded, so no rendering ever reads a file."""

import re
from dataclasses import dataclass
from os.path import expanduser
from pathlib import Path

import jinja2

from junction.config.build.references import Complain, Visible
from junction.config.read.document import Sources
from junction.config.read.problems import Problem
from junction.errors import UsageError
from junction.templates import IncludeTag, include_tags

MAX_INCLUDES = 200
"""For one template. A few files that each include the next twice would otherwise fill the memory."""


def checked(text: str, path: Path, complain: Complain, visible: Visible, sources: Sources) -> str:
    """A template from the file at `path`, with all that it includes. Each fault is reported where it was written."""
    minds_slips = not sources.is_saved
    if "include" not in text:
        visible.check(text, complain, slips=minds_slips)
        return text
    lines = _Pasting(visible, sources).lines(text, complain, (path,))
    whole = "\n".join(line.text for line in lines)

    def complain_at_the_source(message: str, *, lines_in: int = 0) -> None:
        line = lines[lines_in - 1]
        line.complain(message, lines_in=line.number)

    visible.check(whole, complain_at_the_source, slips=minds_slips)
    return whole


def complaints_about(path: Path, sources: Sources) -> Complain:
    """For a file that is one template, and has been read."""

    def complain(message: str, *, lines_in: int = 0) -> None:
        lines = sources.read(path).split("\n")
        sources.problems.append(Problem.at(path, lines, lines_in - 1, 0, message))

    return complain


@dataclass
class _Line:
    text: str
    complain: Complain
    number: int
    """Within the template that it came from."""


class _Pasting:
    def __init__(self, visible: Visible, sources: Sources) -> None:
        self._visible = visible
        self._sources = sources
        self._includes_left = MAX_INCLUDES

    def lines(self, text: str, complain: Complain, open_files: tuple[Path, ...]) -> list[_Line]:
        """The last of `open_files` holds the text, and the others have led to it."""
        text = re.sub(r"\r\n?", "\n", text)  # As Jinja does, before it counts lines.
        try:
            tags = include_tags(text)
        except (jinja2.TemplateSyntaxError, RecursionError):
            # Each file is judged alone, so that none can close a block that another has opened.
            self._visible.check(text, complain)
            return [_Line("", complain, 1)]

        def own_lines(start: int, end: int) -> list[_Line]:
            first = text.count("\n", 0, start) + 1
            return [_Line(line, complain, number) for number, line in enumerate(text[start:end].split("\n"), first)]

        first_end, *ends = [tag.start for tag in tags] + [len(text)]
        lines = own_lines(0, first_end)
        for tag, end in zip(tags, ends, strict=True):
            try:
                included = self._included(tag, open_files)
            except UsageError as error:
                complain(str(error), lines_in=lines[-1].number)
                included = [_Line("", complain, 1)]
            _join(lines, included, trims_left=tag.trims_left)
            _join(lines, own_lines(tag.end, end), trims_right=tag.trims_right)
        return lines

    def _included(self, tag: IncludeTag, open_files: tuple[Path, ...]) -> list[_Line]:
        if tag.file is None:
            raise UsageError('`include` takes one fixed path and nothing else, as in {% include "rules.md" %}')
        if self._includes_left == 0:
            raise UsageError(f"a template cannot include more than {MAX_INCLUDES} files")
        self._includes_left -= 1
        path = open_files[-1].parent / expanduser(tag.file)  # noqa: PTH111 - this one never raises
        text = self._sources.read(path)
        resolved = [file.resolve() for file in open_files]
        if path.resolve() in resolved:
            circle = [*open_files[resolved.index(path.resolve()) :], path]
            names = " -> ".join(file.name for file in circle)
            raise UsageError(f"these files include each other in a circle: {names}")
        return self.lines(text, complaints_about(path, self._sources), (*open_files, path))


def _join(lines: list[_Line], more: list[_Line], *, trims_left: bool = False, trims_right: bool = False) -> None:
    """Join them by a comment with a line break. It prints nothing, and leaves each line with a single source."""
    last = lines[-1]
    if last.text.endswith("{"):  # With the comment's own brace, it would open an expression.
        last.text = last.text[:-1] + "{{ '{' }}"
    last.text += "{#"
    if trims_left:
        last.text += "-"
    more[0].text = "#}" + more[0].text
    if trims_right:
        more[0].text = "-" + more[0].text
    lines += more
