"""A message taken apart into paragraphs, lists, tables and code."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from junction.transcripts.wording import plain

LONGEST_PART = 500
_PIECE = re.compile(rf".{{1,{LONGEST_PART}}}(?: |$)|.{{{LONGEST_PART}}}")
_END_OF_A_SENTENCE = re.compile(r"(?<=[.!?])(?<!\b\d\.)(?<!\be\.g\.)(?<!\bi\.e\.) (?![a-z])|(?<=[。！？])")
_ITEM = re.compile(r" *+(?:[-*+•] |\d{1,3}(?:[.)] |、))")
_FENCE = re.compile(r" *+(?:```|~~~)[^`]*+$")
_RULE_OF_A_TABLE = re.compile(r"[-|: ]++$")

Kind = Literal["prose", "list", "table", "code"]


class Block(NamedTuple):
    kind: Kind
    parts: list[str]
    """Its sentences, items or rows, or runs of lines of its code."""
    lead: str = ""
    """What the parts make no sense without: the words that introduce them, and the head of a table."""


def blocks_of(text: str) -> list[Block]:
    blocks: list[Block] = []
    for kind, group in groupby(_lines_by_kind(text), key=lambda entry: entry[0]):
        lines = [line for _, line in group]
        if kind == "prose":
            blocks += [Block(kind, _sentences(line)) for line in lines]
            continue
        lead = _take_the_lead(blocks)
        if kind == "table" and len(lines) > 2 and _RULE_OF_A_TABLE.match(lines[1]):
            lead += [line[:LONGEST_PART] for line in lines[:2]]
            del lines[:2]
        blocks.append(Block(kind, _parts(kind, lines), "\n".join(lead)))
    return [block for block in blocks if block.parts]


def joined(before: str, sentence: str) -> str:
    """Chinese and Japanese have no space between sentences."""
    if before.endswith(tuple("。！？")):
        return before + sentence
    return f"{before} {sentence}"


def _lines_by_kind(text: str) -> Iterator[tuple[Kind, str]]:
    kind: Kind = "prose"
    is_fenced = False
    for line in plain(text).expandtabs(4).splitlines():
        line = line.rstrip()
        is_a_fence = _FENCE.match(line) is not None
        if is_a_fence or is_fenced:
            kind = "code"
        elif not line:
            continue
        elif _ITEM.match(line) or (kind == "list" and line.startswith(" ")):
            kind = "list"
        elif line.lstrip().startswith("|"):
            kind = "table"
        else:
            kind = "prose"
        if is_a_fence:
            is_fenced = not is_fenced
        if line:
            yield kind, line


def _sentences(line: str) -> list[str]:
    sentences = []
    for sentence in _END_OF_A_SENTENCE.split(" ".join(line.split())):
        if any(character.isalnum() for character in sentence):
            sentences += [piece.strip() for piece in _PIECE.findall(sentence)]
    return sentences


def _take_the_lead(blocks: list[Block]) -> list[str]:
    """The sentence before a list, a table or code. One that can stand alone also stays in its paragraph."""
    if not blocks or blocks[-1].kind != "prose" or not blocks[-1].parts:
        return []
    sentences = blocks[-1].parts
    if sentences[-1].endswith(tuple(".!?。！？")):
        return [sentences[-1]]
    return [sentences.pop()]


def _parts(kind: Kind, lines: list[str]) -> list[str]:
    """An item keeps the lines that are indented under it."""
    margin = " " * (len(lines[0]) - len(lines[0].lstrip()) + 1)
    parts: list[str] = []
    for line in lines:
        goes_on = kind == "code" or (kind == "list" and line.startswith(margin))
        if goes_on and parts and len(parts[-1]) + len(line) < LONGEST_PART:
            parts[-1] += f"\n{line}"
        else:
            parts += _PIECE.findall(line)
    return parts
