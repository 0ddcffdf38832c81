"""Pairing the steps of one list with those of its edited version.

A step with an id is known by that. One without is known by its definition, and after an edit by its place between
the steps that are known.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import cache, partial

from junction.config.recipe import Step

Steps = tuple[Step, ...]


class Pairing:
    def __init__(self, old: Steps, new: Steps, old_texts: list[str], new_texts: list[str], with_work: set[int]) -> None:
        """The texts are the steps' definitions, and `with_work` the positions of the old ones with finished work."""
        self.pairs: dict[int, int] = {}
        """From a position among the old steps to one among the new."""
        self._old = old
        self._new = new
        self._old_texts = old_texts
        self._new_texts = new_texts
        self._with_work = with_work
        self._pair_in_order()
        self._pair_the_rest(lambda before, after: has_an_id(old[before]) and old[before].id == new[after].id)
        self._pair_the_rest(
            lambda before, after: old_texts[before] == new_texts[after] and may_be_one(old[before], new[after])
        )
        for befores, afters in self._gaps():
            self._pair_edited(befores, afters)
        self.doubtful = [*self._perhaps_edited(), *self._perhaps_confused()]
        """The old steps with work that cannot be told from others."""

    def _pair_in_order(self) -> None:
        old_names = list(map(_known_by, self._old, self._old_texts))
        new_names = list(map(_known_by, self._new, self._new_texts))
        for before, after, size in SequenceMatcher(None, old_names, new_names, autojunk=False).get_matching_blocks():
            self.pairs.update({before + offset: after + offset for offset in range(size)})

    def _pair_the_rest(self, is_a_pair: Callable[[int, int], bool]) -> None:
        afters = self._unpaired_new()
        for before in self._unpaired_old():
            fitting = [after for after in afters if is_a_pair(before, after)]
            if fitting:
                self.pairs[before] = fitting[0]
                afters.remove(fitting[0])

    def _gaps(self) -> list[tuple[list[int], list[int]]]:
        """The old and the new steps that have neither an id nor a partner, by the paired step that they follow."""
        gaps: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for before in self._unpaired_old():
            if not has_an_id(self._old[before]):
                anchor = max((other for other in self.pairs if other < before), default=-1)
                gaps[self.pairs.get(anchor, -1)][0].append(before)
        for after in self._unpaired_new():
            if not has_an_id(self._new[after]):
                anchor = max((other for other in self.pairs.values() if other < after), default=-1)
                gaps[anchor][1].append(after)
        return [gap for gap in gaps.values() if all(gap)]

    def _pair_edited(self, befores: list[int], afters: list[int]) -> None:
        """Two steps must each be the other's likest. One with work must also be at the same place in the gap."""
        kinds = {_kind(self._old[before]) for before in befores} & {_kind(self._new[after]) for after in afters}
        befores = [before for before in befores if _kind(self._old[before]) in kinds]
        afters = [after for after in afters if _kind(self._new[after]) in kinds]

        @cache
        def likeness(before: int, after: int) -> tuple[float, int]:
            old_words = re.findall(r"\w+", self._old_texts[before])
            new_words = re.findall(r"\w+", self._new_texts[after])
            distance = abs(befores.index(before) - afters.index(after))
            return SequenceMatcher(None, old_words, new_words).ratio(), -distance

        likest = {}
        for before in befores:
            after = max(afters, key=partial(likeness, before))
            is_mutual = before == max(befores, key=partial(likeness, after=after))
            if is_mutual and _kind(self._old[before]) is _kind(self._new[after]):
                likest[before] = after
        self.pairs.update({before: after for before, after in likest.items() if before not in self._with_work})
        old_rest = [before for before in befores if before not in self.pairs]
        new_rest = [after for after in afters if after not in self.pairs.values()]
        if len(old_rest) == len(new_rest):
            self.pairs.update(likest.items() & zip(old_rest, new_rest, strict=True))

    def _perhaps_edited(self) -> Iterator[int]:
        new_kinds = {_kind(self._new[after]) for after in self._unpaired_new() if not has_an_id(self._new[after])}
        for before in self._unpaired_old():
            step = self._old[before]
            if before in self._with_work and not has_an_id(step) and _kind(step) in new_kinds:
                yield before

    def _perhaps_confused(self) -> Iterator[int]:
        """Of several equal steps, some have run, and now there are fewer."""
        old_names = list(map(_known_by, self._old, self._old_texts))
        old_counts = Counter(old_names)
        new_counts = Counter(map(_known_by, self._new, self._new_texts))
        still_to_run = {name for before, name in enumerate(old_names) if before not in self._with_work}
        for before in sorted(self._with_work):
            name = old_names[before]
            if name in still_to_run and 0 < new_counts[name] < old_counts[name]:
                yield before

    def _unpaired_old(self) -> list[int]:
        return [before for before in range(len(self._old)) if before not in self.pairs]

    def _unpaired_new(self) -> list[int]:
        return sorted(set(range(len(self._new))).difference(self.pairs.values()))


def has_an_id(step: Step) -> bool:
    return step.id.isidentifier()


def may_be_one(old: Step, new: Step) -> bool:
    """A step may gain or lose its id. One with another id is another step."""
    return not (has_an_id(old) and has_an_id(new))


def _kind(step: Step) -> type:
    return type(step.action)


def _known_by(step: Step, definition: str) -> str:
    if has_an_id(step):
        return step.id
    return definition
