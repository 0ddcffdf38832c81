"""The names under which the journal knows each piece of work.

`review#2/build:workers[3]` is the third task of the workers of step `build`, in round 2 of the group `review`.
`lint~2` is a second try, and `check>tests` is the step `tests` of the recipe that `check` uses.
"""

import re
from collections.abc import Mapping

STEP_ID = re.compile(r"(?:^|(?<=[/>]))[\w-]+")


def of_step(outer: str, step_id: str) -> str:
    """The key of a step inside this work."""
    if not outer or outer.endswith(">"):
        return outer + step_id
    return f"{outer}/{step_id}"


def of_its_tree(key: str) -> str:
    """For a step or an item with a tree of its own. Its own key may be a task's."""
    return f"{key}:tree"


def without_rounds(key: str) -> str:
    """The same for each round and each try."""
    return re.sub(r"[#~]\d+", "", key)


def own_step(key: str) -> str:
    """The key of the step that this work is a piece of."""
    return re.sub(r"[#~\[:][^/>]*$", "", key)


def is_named_by(key: str, name: str) -> bool:
    """Whether the name is the key of something that holds this work, or the label of such a step."""
    return name in map(shown, all_around(key)) or name in labels_around(key)


def labels_around(key: str) -> list[str]:
    """Those of the steps that hold this work, from the outermost in."""
    labels = []
    for recipe, step_id in steps_around(key):
        users = re.findall(r"([\w-]+)[^/>]*>", recipe)
        labels.append(".".join([*users, step_id]))
    return labels


def renamed(key: str, new_ids: Mapping[str, str | None]) -> str | None:
    """With the ids that are given for the labels of its steps. None if one of those is None."""
    steps = zip(STEP_ID.findall(key), labels_around(key), strict=True)
    ids = [new_ids.get(label, step_id) for step_id, label in steps]
    if None in ids:
        return None
    return STEP_ID.sub(lambda _: str(ids.pop(0)), key)


def renamed_label(label: str, new_ids: Mapping[str, str | None]) -> str | None:
    key = renamed(label.replace(".", ">"), new_ids)
    return key and key.replace(">", ".")


def steps_around(key: str) -> list[tuple[str, str]]:
    """The steps that hold this work: the recipe of each, as `own_recipe` names it, and its id."""
    return [(own_recipe(key[: found.start()]), found[0]) for found in STEP_ID.finditer(key)]


def own_recipe(key: str) -> str:
    """The key of the used recipe that this work is in, whatever the round. "" for the run's own."""
    return recipes_around(without_rounds(key))[0]


def items_around(key: str) -> list[str]:
    """The keys of the items and used recipes that hold this work, whatever the round: innermost first, and last ""."""
    return _prefixes(without_rounds(key), r"[\]>]")


def recipes_around(key: str) -> list[str]:
    return _prefixes(key, ">")


def escaped(name: str) -> str:
    """An agent's name, without the characters that give a key its shape."""
    return re.sub(r"[%/#~\[\]:>]", lambda found: f"%{ord(found[0]):02X}", name)


def shown(key: str) -> str:
    """For people to read, with each agent's name as it is."""
    return re.sub(r"%([0-9A-F]{2})", lambda found: chr(int(found[1], 16)), key)


def all_around(key: str) -> list[str]:
    """The key, and those of all that holds this work."""
    return [key, *(key[: found.start()] for found in re.finditer(r"[/#~\[:>]", key))]


def is_inside(key: str, outer: str) -> bool:
    return key.startswith(outer) and key[len(outer) : len(outer) + 1] in ("/", "#", "~")


def _prefixes(key: str, ending: str) -> list[str]:
    prefixes = [key[: found.end()] for found in re.finditer(ending, key)]
    return [*reversed(prefixes), ""]
