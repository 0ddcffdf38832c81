"""YAML to plain data, with the position of each value. The schema decides what an unquoted word means."""

import re
from typing import Any

import yaml
from yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from junction.config.read import schema
from junction.config.read.schema import KeyPath, Schema

MAX_DEPTH = 64
MAX_VALUES = 500_000
MAX_TEXT = 32 * 2**20
"""These two are counted after aliases are expanded."""

_BOOLEANS = {"true": True, "false": False}
_LOOSE_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_FLOAT = re.compile(r"[-+]?(?:[0-9]{1,100}\.[0-9]*|\.[0-9]+|[0-9]{1,100}(?=[eE]))(?:[eE][-+]?[0-9]{1,2})?")
_TOO_DEEP = f"the file is nested more than {MAX_DEPTH} deep"
_QUOTE_TEMPLATE = 'a value that starts with {{ must be in quotes: "{{ ... }}"'
_CURLY_QUOTES = 'curly quotes do not quote in YAML; use straight ones (") instead'

Place = tuple[Node, Node]
"""A key and its value. An item of a list is its own key."""


class Unreadable(Exception):
    def __init__(self, line: int, column: int, message: str) -> None:
        self.line = line
        self.column = column
        self.message = message


class Reader:
    """Reads one file, and keeps the position of each value and the faults that did not stop the reading."""

    def __init__(self) -> None:
        self.places: dict[KeyPath, Place] = {}
        self.faults: list[tuple[Node, str]] = []
        self.rejected: set[KeyPath] = set()
        """Values with a fault, about which nothing more need be said."""
        self._text_length = 0

    def read(self, text: str) -> Any:
        root = _compose(text)
        if root is None:
            raise Unreadable(0, 0, "the file is empty; a recipe needs `steps`, and a config `agents`")
        return self._value(root, root, (), schema.root())

    def _value(self, key: Node, node: Node, path: KeyPath, wanted: Schema) -> Any:
        self.places[path] = key, node
        if len(self.places) > MAX_VALUES:
            raise _unreadable_at(node, f"the file holds more than {MAX_VALUES:,} values once its aliases are expanded")
        if len(path) > MAX_DEPTH:
            raise _unreadable_at(node, f"{_TOO_DEEP}, or an alias holds itself")
        if node.tag.startswith("!"):
            self._reject(node, path, f"`{node.tag}` reads as a YAML tag; put the value in quotes")
            return None
        if isinstance(node, ScalarNode):
            return self._scalar(key, node, path, wanted)
        if isinstance(node, SequenceNode):
            item_schema = schema.child(wanted, 0)
            return [self._value(item, item, (*path, index), item_schema) for index, item in enumerate(node.value)]
        return self._mapping(node, path, wanted)

    def _scalar(self, key: Node, node: ScalarNode, path: KeyPath, wanted: Schema) -> Any:
        self._text_length += len(node.value)
        if self._text_length > MAX_TEXT:
            message = f"the file holds more than {MAX_TEXT // 2**20} MiB of text once its aliases are expanded"
            raise _unreadable_at(node, message)
        is_quoted_or_block = bool(node.style)
        if is_quoted_or_block:
            return node.value
        if re.fullmatch(r"[“”„][^“”]*[“”]|[‘’][^‘’]*[‘’]", node.value):
            self._reject(node, path, _CURLY_QUOTES)
            return None
        if node.value == "null" and getattr(key, "style", None):
            return None  # After a key in quotes, as JSON has them, it is never the word.
        if _is_tagged_text(node):
            return node.value
        return _unquoted_value(node.value, schema.types(wanted))

    def _mapping(self, node: Node, path: KeyPath, wanted: Schema) -> dict[str, Any] | None:
        # YAML reads an unquoted {{ x }} as a mapping whose key is a mapping.
        if any(isinstance(key, MappingNode) for key, _ in node.value):
            self._reject(node, path, _QUOTE_TEMPLATE)
            return None
        mapping = {}
        for name, (key, value) in self._entries(node, len(path)).items():
            is_extension = name.startswith("x-") and "properties" in wanted
            if not is_extension:
                mapping[name] = self._value(key, value, (*path, name), schema.child(wanted, name))
        return mapping

    def _entries(self, node: Node, depth: int) -> dict[str, Place]:
        """A mapping's entries, with those of its merge keys beneath them."""
        if depth > MAX_DEPTH:
            raise _unreadable_at(node, f"merge keys are nested more than {MAX_DEPTH} deep, or one merges itself")
        known = getattr(node, "entries", None)
        if known is not None:
            return dict(known)
        own: dict[str, Place] = {}
        merged: dict[str, Place] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                self.faults.append((key, "a key must be text"))
            elif key.value == "<<" and not key.style:
                for source in _merge_sources(value):
                    if isinstance(source, MappingNode):
                        merged = self._entries(source, depth + 1) | merged
                    else:
                        self.faults.append((key, "`<<` takes a mapping, or a list of mappings"))
            elif key.value in own:
                first_key, _ = own[key.value]
                first_line = first_key.start_mark.line + 1
                self.faults.append((key, f"duplicate key `{key.value}`; it first stands on line {first_line}"))
            else:
                own[key.value] = key, value
        entries = merged | own
        # Kept on the node, or merges of merges would take exponential time.
        vars(node)["entries"] = entries
        return entries

    def _reject(self, node: Node, path: KeyPath, message: str) -> None:
        self.faults.append((node, message))
        self.rejected.add(path)


def _merge_sources(value: Node) -> list[Node]:
    """What a `<<` key merges: each item of a list, or else its one value."""
    if isinstance(value, SequenceNode):
        return list(value.value)
    return [value]


def _is_tagged_text(node: ScalarNode) -> bool:
    return node.tag == "tag:yaml.org,2002:str"


def _unquoted_value(text: str, types: frozenset[str]) -> Any:
    """What an unquoted word means where these types are allowed. With none named, it is YAML 1.2's meaning."""
    if not text:
        return None
    value: Any
    if text in ("~", "null", "Null", "NULL"):
        value = None
        fitting_types = {"null"}
    elif text.lower() in _BOOLEANS:
        value = _BOOLEANS[text.lower()]
        fitting_types = {"boolean"}
    elif _INTEGER.fullmatch(text):
        value = int(text)
        fitting_types = {"integer", "number"}
    elif _FLOAT.fullmatch(text):
        value = float(text)
        fitting_types = {"number"}
        if value.is_integer() and "integer" in types and "number" not in types:
            return int(value)
    elif types == {"boolean"}:
        return _LOOSE_BOOLEANS.get(text.lower(), text)
    else:
        return text
    if "string" not in types:
        return value
    if fitting_types.isdisjoint(types):
        return text
    # Where either would do, 1.10 and 007 stay as they were written.
    if "number" in fitting_types and str(value) != text:
        return text
    return value


class _Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    """The composer recurses in C, where too deep a file would crash the process. So this counts the levels."""

    _nodes_open = 0

    def descend_resolver(self, parent: Node | None, index: object) -> None:
        if self._nodes_open > MAX_DEPTH:
            raise RecursionError
        self._nodes_open += 1

    def ascend_resolver(self) -> None:
        self._nodes_open -= 1

    def resolve(self, kind: type, value: str, implicit: object) -> str:
        """Leave every node without a tag unless it was written with one."""
        return ""


def _compose(text: str) -> Node | None:
    """The tree of YAML's nodes, or None for an empty file."""
    try:
        root: Node | None = yaml.compose(text, _Loader)
    except RecursionError:
        raise _where_too_deep(text) from None
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text.split("\n")) from error
    except yaml.reader.ReaderError as error:
        text_before = text.encode()[: error.position].decode(errors="ignore")
        lines_before = text_before.split("\n")
        message = f"the character U+{error.character:04X} cannot stand in a YAML file; save the file as UTF-8 text"
        raise Unreadable(len(lines_before) - 1, len(lines_before[-1]), message) from error
    return root


def _where_too_deep(text: str) -> Unreadable:
    depth = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH:
            return _unreadable_at(event, _TOO_DEEP)
    return Unreadable(0, 0, _TOO_DEEP)


def _explain(error: yaml.MarkedYAMLError, lines: list[str]) -> Unreadable:
    """A syntax error, at the place where the mistake most likely is."""
    mark = error.problem_mark
    if error.context_mark and ("end of" in str(error.problem) or "simple key" in str(error.context)):
        mark = error.context_mark
    assert mark is not None
    line = _line_at(lines, mark.line)
    if re.match(r"[ -]*\t", line):
        return Unreadable(mark.line, mark.column, "a tab cannot indent YAML; use spaces")
    for number in (mark.line - 1, mark.line):
        if re.search(r"(?:^|:|-) *\u00a0", _line_at(lines, number)):
            column = lines[number].index("\u00a0")
            return Unreadable(number, column, "this is a no-break space; YAML needs a plain one")
    parser_message = " ".join(part for part in (error.problem, error.context) if part)
    return Unreadable(mark.line, mark.column, _plain_message(parser_message, line))


def _line_at(lines: list[str], number: int) -> str:
    if 0 <= number < len(lines):
        return lines[number]
    return ""


def _plain_message(parser_message: str, line: str) -> str:
    """Words that name the fix, if the mistake is a common one, or else the parser's own."""
    if line.startswith("```"):
        return "this is a Markdown fence; remove it, and its partner"
    if re.search(r"(?::|^\s*-) +\{[{%]", line):
        return _QUOTE_TEMPLATE
    if re.search(r"[:,\[] *[“”„‘]", line):
        return _CURLY_QUOTES
    if "flow" in parser_message and "{{" in line:
        return "inside [ ] or { }, a value that holds {{ }} must be in quotes"
    if "mapping values are not allowed" in parser_message:
        return "this `: ` starts a key where none can stand; put the value in quotes, or mend the indentation"
    if "nesting depth" in parser_message:
        return _TOO_DEEP
    if "single document" in parser_message:
        return "a second document starts here; a file holds one"
    return parser_message


def _unreadable_at(node: Node | yaml.Event, message: str) -> Unreadable:
    assert node.start_mark is not None
    return Unreadable(node.start_mark.line, node.start_mark.column, message)
