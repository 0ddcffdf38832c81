"""A digest cut to the size of a handover. Repetition and bulk go first, and open failures and the plan go last."""

from collections.abc import Sequence
from typing import NamedTuple

from junction.text import ending
from junction.transcripts import wording
from junction.transcripts.commands import Failure
from junction.transcripts.digest import Digest, Plan
from junction.transcripts.findings import CLEAR, NARRATION
from junction.transcripts.ranking import Line, Ranking
from junction.transcripts.sections import Section
from junction.transcripts.wording import inline

_MOST_FOR_THE_PLAN = 5000
_MOST_FOR_FAILURES = 14_000
_MOST_FOR_DETAILS_OF_FAILURES = 5000
_LEAST_FOR_A_FAILURE = 120
_LEAST_FOR_A_COMMAND = 50
_ROUTINE_COMMAND = -0.1
_FAILURE_FRAME = len("- `` failed (exit 100)\n  | \n")
_SHORT_LAST_WORDS = 1200
_SHORT_MESSAGE = 400
_LONG_MESSAGE = 2000
_TASTE_OF_BULK = 900
_MOST_FOR_NARRATION = 3000


class Circumstances(NamedTuple):
    """What a handover tells besides the transcripts."""

    notes: Sequence[str] = ()
    last_words: str = ""
    changes: Sequence[str] = ()
    diff: Sequence[Line] = ()
    mail: Sequence[dict[str, str]] = ()
    known: str = ""
    """A text that the reader gets anyway, whose sentences need no room."""


class Parts(NamedTuple):
    """Each is a list of texts, with tool output quoted."""

    doing: list[str]
    plan: list[str]
    findings: list[str]
    failures: list[str]
    commands: list[str]
    files_read: list[str]
    changes: list[str]
    diff: list[str]
    notes: list[str]
    last_words: list[str]
    mail: list[str]
    left_out: list[str]


def parts_of(digest: Digest, circumstances: Circumstances, room: int, after_turn: int = 0) -> Parts:
    """With only what happened after that turn, for an agent that knows the rest."""
    last_words = _last_words(circumstances.last_words)
    known = " ".join([*circumstances.known.split(), *ending(circumstances.last_words, _SHORT_LAST_WORDS).split()])
    sections = {
        "doing": _doing(digest, after_turn),
        "plan": _plan(digest, after_turn),
        "findings": _findings(digest, after_turn, known),
        "failures": _failures(digest, after_turn, room),
        "commands": _ranked("command", digest.commands, after_turn),
        "files_read": _ranked("file read", digest.files_read, after_turn),
        "changes": _in_order("change", [Line(inline(change, 300)) for change in circumstances.changes]),
        "diff": _in_order("diff", circumstances.diff),
        "notes": _latest_first("note", [_message("", note) for note in circumstances.notes]),
        "last_words": last_words,
        "mail": _latest_first("message", [_message(f"From {m['from']}:", m["message"]) for m in circumstances.mail]),
    }
    _share_out(sections, room)
    left_out = [section.left_out() for section in sections.values() if section.left_out()]
    return Parts(**{name: section.texts() for name, section in sections.items()}, left_out=left_out)


def _share_out(sections: dict[str, Section], room: int) -> None:
    """Each part first gets a share, so that none crowds out the others. What is left goes to the findings first."""
    clear_findings = sections["findings"].count_above(CLEAR)
    findings = sections["findings"].count_above(NARRATION)
    commands = sections["commands"].count_above(_ROUTINE_COMMAND)

    def show(name: str, most: int = room, best: int | None = None) -> None:
        nonlocal room
        room -= sections[name].show_more(min(most, room), best)

    def show_unless_bulky(name: str, most: int) -> None:
        show(name, most if sections[name].fits_in(most) else _TASTE_OF_BULK)

    def detail(name: str, most: int = room) -> None:
        nonlocal room
        room -= sections[name].show_detail(min(most, room))

    show("doing")
    show("plan", _MOST_FOR_THE_PLAN)
    show("failures")
    show("last_words")
    show("notes", 3000)
    show("changes", 2000)
    show("mail", 2000)
    show("findings", 7000, clear_findings)
    detail("failures", room - 3 * _TASTE_OF_BULK)
    show_unless_bulky("commands", 5000)
    show_unless_bulky("files_read", 2500)
    show_unless_bulky("diff", 2500)
    detail("failures")
    show("findings", best=clear_findings)
    show("findings", room // 2, findings)
    show("commands", room * 2 // 3, commands)
    show("findings", best=findings)
    for name in ("plan", "notes", "mail", "changes"):
        show(name)
        detail(name)
    detail("last_words")
    for name in ("commands", "files_read", "diff"):
        show(name, 4000)
    detail("diff")
    detail("commands")
    show("findings", _MOST_FOR_NARRATION)
    for name in ("commands", "files_read", "findings"):
        show(name)


def _in_order(noun: str, lines: Sequence[Line]) -> Section:
    for order, line in enumerate(lines):
        line.order = order
    return Section(noun, lines)


def _latest_first(noun: str, lines: Sequence[Line]) -> Section:
    return Section(noun, _in_order(noun, lines).lines[::-1])


def _ranked(noun: str, ranking: Ranking, after_turn: int) -> Section:
    return Section(noun, ranking.best_first(after_turn), ranking.total(after_turn))


def _findings(digest: Digest, after_turn: int, known: str) -> Section:
    section = _ranked("sentence", digest.findings, after_turn)
    new = [line for line in section.lines if " ".join(line.short.split()) not in known]
    return Section(section.noun, new, section.total - (len(section.lines) - len(new)))


def _doing(digest: Digest, after_turn: int) -> Section:
    if digest.acting_turn <= after_turn:
        return Section("action", [])
    who, whose = "It", "Its"
    if digest.acting_turn < max(digest.last_turn_at_work.values()):
        who = f"Earlier, {inline(digest.agents[digest.acting_turn - 1])}"
        whose = f"{who}'s"
    lines = []
    for call in list(digest.open_calls.values())[-5:]:
        lines.append(Line(f"{who} was {wording.doing(call, 400)}, and had no result yet. That may be half done."))
    if digest.last_action:
        lines.append(Line(f"{whose} last finished action: {wording.done(*digest.last_action)}"))
    return _in_order("action", lines)


def _plan(digest: Digest, after_turn: int) -> Section:
    """The latest plan, and after it those of the agents before."""
    lines: list[Line] = []
    for age, plan in enumerate(reversed(digest.plans.values())):
        if plan.turn > after_turn:
            lines += _lines_of_plan(plan, age)
    _in_order("", lines)
    return Section("line of a plan", sorted(lines, key=lambda line: line.worth, reverse=True))


def _lines_of_plan(plan: Plan, age: int) -> list[Line]:
    lines = []
    if age:
        lines.append(Line(f"The earlier plan of {inline(plan.agent)}:", worth=1 - 2 * age))
    width = max(60, min(400, _MOST_FOR_THE_PLAN // (len(plan.items) + 1) - 8))
    for item in plan.items.values():
        worth = (item["status"] != "done") - 2 * age
        lines.append(Line(wording.plan_item(item, width), wording.plan_item(item), worth))
    if plan.stated:
        stated = wording.quoted(plan.stated[: _MOST_FOR_THE_PLAN // 2])
        lines.append(Line(f"As it last wrote it down:\n{stated}", worth=0.5 - 2 * age))
    return lines


def _failures(digest: Digest, after_turn: int, room: int) -> Section:
    """The more there are, the shorter each is, so that all arrive. In the end each is only its command."""
    failures = [failure for failure in digest.commands.open_failures.values() if failure.turn > after_turn]
    share = min(_MOST_FOR_FAILURES, room * 2 // 3)
    shorts = _sharing(share, [failure.with_its_best(1) for failure in failures], most_for_one=500)
    length = sum(len(short) + len("- \n") for short in shorts)
    if length <= share:
        longs = _sharing(length + _MOST_FOR_DETAILS_OF_FAILURES, failures, most_for_one=3000)
    else:
        longs = shorts
        width = max(_LEAST_FOR_A_COMMAND, (room - _MOST_FOR_THE_PLAN) // len(failures) - len("- ``\n"))
        shorts = [f"`{_without_its_middle(failure.command, width)}`" for failure in failures]
    return _latest_first("open failure", [Line(short, long) for short, long in zip(shorts, longs, strict=True)])


def _without_its_middle(command: str, width: int) -> str:
    """Commands that begin alike differ at their end."""
    if len(command) <= width:
        return command
    start = command[: width // 3] + "..."
    return start + command[len(start) - width :]


def _sharing(room: int, failures: list[Failure], most_for_one: int) -> list[str]:
    """Those that need less than an equal share leave the rest to the others."""
    texts = [failure.within(most_for_one) for failure in failures]
    by_length = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    for done, index in enumerate(by_length):
        share = room // (len(texts) - done)
        if len(texts[index]) + len("- \n") > share:
            texts[index] = failures[index].within(
                max(_LEAST_FOR_A_FAILURE, share - _FAILURE_FRAME - len(failures[index].sequel))
            )
        room -= len(texts[index]) + len("- \n")
    return texts


def _message(head: str, text: str) -> Line:
    """A note or a message. Only a note of one line goes without quoting."""

    def cut_to(length: int) -> str:
        shown = text.strip()
        if len(shown) > length:
            shown = shown[:length] + "..."
        if not head and len(shown.splitlines()) == 1:
            return wording.plain(shown)
        return f"{inline(head) or 'In several lines:'}\n{wording.quoted(shown)}"

    return Line(cut_to(_SHORT_MESSAGE), cut_to(_LONG_MESSAGE))


def _last_words(words: str) -> Section:
    if not words.strip():
        return Section("", [])
    return Section("last word", [Line(wording.quoted(ending(words, _SHORT_LAST_WORDS)), wording.quoted(words))])
