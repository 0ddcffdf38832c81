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
        self.line, self.column, self.message = line, column, message


class Reader:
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
            raise _at(node, f"the file holds more than {MAX_VALUES:,} values once its aliases are expanded")
        if len(path) > MAX_DEPTH:
            raise _at(node, f"{_TOO_DEEP}, or an alias holds itself")
        if node.tag.startswith("!"):
            return self._reject(node, path, f"`{node.tag}` reads as a YAML tag; put the value in quotes")
        if isinstance(node, ScalarNode):
            self._text_length += len(node.value)
            if self._text_length > MAX_TEXT:
                raise _at(
                    node, f"the file holds more than {MAX_TEXT // 2**20} MiB of text once its aliases are expanded"
                )
            if not node.style and re.fullmatch(r"[“”„][^“”]*[“”]|[‘’][^‘’]*[‘’]", node.value):
                return self._reject(node, path, _CURLY_QUOTES)
            if node.value == "null" and not node.style and getattr(key, "style", None):
                return None  # After a key in quotes, as JSON has them, it is never the word.
            return node.value if node.style or _is_tagged_text(node) else _scalar(node.value, schema.types(wanted))
        if isinstance(node, SequenceNode):
            item_schema = schema.child(wanted, 0)
            return [self._value(item, item, (*path, index), item_schema) for index, item in enumerate(node.value)]
        if any(isinstance(key_node, MappingNode) for key_node, _ in node.value):
            return self._reject(node, path, _QUOTE_TEMPLATE)
        return {
            name: self._value(key_node, value, (*path, name), schema.child(wanted, name))
            for name, (key_node, value) in self._entries(node, len(path)).items()
            if not (name.startswith("x-") and "properties" in wanted)
        }

    def _entries(self, node: Node, depth: int) -> dict[str, Place]:
        """A mapping's entries, with those of its merge keys beneath them."""
        if depth > MAX_DEPTH:
            raise _at(node, f"merge keys are nested more than {MAX_DEPTH} deep, or one merges itself")
        if (known := getattr(node, "entries", None)) is not None:
            return dict(known)
        own: dict[str, Place] = {}
        merged: dict[str, Place] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                self.faults.append((key, "a key must be text"))
            elif key.value == "<<" and not key.style:
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    if isinstance(source, MappingNode):
                        merged = self._entries(source, depth + 1) | merged
                    else:
                        self.faults.append((key, "`<<` takes a mapping, or a list of mappings"))
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                self.faults.append((key, f"duplicate key `{key.value}`; it first stands on line {first}"))
            else:
                own[key.value] = key, value
        # Kept on the node, or merges of merges would take exponential time.
        entries = vars(node)["entries"] = merged | own
        return entries

    def _reject(self, node: Node, path: KeyPath, message: str) -> None:
        self.faults.append((node, message))
        self.rejected.add(path)


def _is_tagged_text(node: ScalarNode) -> bool:
    return node.tag == "tag:yaml.org,2002:str"


def _scalar(text: str, types: frozenset[str]) -> Any:
    """What an unquoted word means where these types are allowed. With none named, it is YAML 1.2's meaning."""
    if not text:
        return None
    value: Any
    if text in ("~", "null", "Null", "NULL"):
        value, kinds = None, {"null"}
    elif text.lower() in _BOOLEANS:
        value, kinds = _BOOLEANS[text.lower()], {"boolean"}
    elif _INTEGER.fullmatch(text):
        value, kinds = int(text), {"integer", "number"}
    elif _FLOAT.fullmatch(text):
        value, kinds = float(text), {"number"}
    else:
        return _LOOSE_BOOLEANS.get(text.lower(), text) if types == {"boolean"} else text
    # Where either would do, 1.10 and 007 stay as they were written.
    respelt = "number" in kinds and str(value) != text
    return text if "string" in types and (respelt or not kinds & types) else value


class _Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    def resolve(self, kind: type, value: str, implicit: object) -> str:
        """Leave every node without a tag unless it was written with one."""
        return ""


def _compose(text: str) -> Node | None:
    try:
        # The composer recurses in C, where too deep a file would crash the process.
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise _at(event, _TOO_DEEP)
        root: Node | None = yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text.split("\n")) from error
    except yaml.reader.ReaderError as error:
        before = text.encode()[: error.position].decode(errors="ignore").split("\n")
        message = f"the character U+{error.character:04X} cannot stand in a YAML file; save the file as UTF-8 text"
        raise Unreadable(len(before) - 1, len(before[-1]), message) from error
    return root


def _explain(error: yaml.MarkedYAMLError, lines: list[str]) -> Unreadable:
    mark = error.problem_mark
    if error.context_mark and ("end of" in str(error.problem) or "simple key" in str(error.context)):
        mark = error.context_mark
    assert mark is not None
    line = lines[mark.line] if mark.line < len(lines) else ""
    said = " ".join(filter(None, [error.problem, error.context]))
    if re.match(r"[ -]*\t", line):
        said = "a tab cannot indent YAML; use spaces"
    elif odd := [n for n in (mark.line - 1, mark.line) if re.search(r"(?:^|:|-) *\u00a0", "".join(lines[n : n + 1]))]:
        return Unreadable(odd[0], lines[odd[0]].index("\u00a0"), "this is a no-break space; YAML needs a plain one")
    elif line.startswith("```"):
        said = "this is a Markdown fence; remove it, and its partner"
    elif re.search(r"(?::|^\s*-) +\{[{%]", line):
        said = _QUOTE_TEMPLATE
    elif re.search(r"[:,\[] *[“”„‘]", line):
        said = _CURLY_QUOTES
    elif "flow" in said and "{{" in line:
        said = "inside [ ] or { }, a value that holds {{ }} must be in quotes"
    elif "mapping values are not allowed" in said:
        said = "this `: ` starts a key where none can stand; put the value in quotes, or mend the indentation"
    elif "nesting depth" in said:
        said = _TOO_DEEP
    elif "single document" in said:
        said = "a second document starts here; a file holds one"
    return Unreadable(mark.line, mark.column, said)


def _at(node: Node | yaml.Event, message: str) -> Unreadable:
    assert node.start_mark is not None
    return Unreadable(node.start_mark.line, node.start_mark.column, message)
