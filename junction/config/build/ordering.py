"""Which steps wait for which, and so which have run by the time that another starts.

Each step that has an id gets one bit, so that a set of steps is a whole number, called a mask.
"""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from junction.config.read.document import Field
from junction.text import suggestion

ALL_STEPS = -1
"""The mask in which every bit is set."""


def nested_steps(steps: Field) -> Iterator[Field]:
    for step in steps.items():
        yield step
        yield from nested_steps(step["steps"])


def number_steps(steps: Field) -> dict[str, int]:
    """Give each id a bit of its own."""
    bits: dict[str, int] = {}
    for step in nested_steps(steps):
        # A rejected id is still one that others may name.
        step_id = step.value.get("id")
        if not isinstance(step_id, str):
            continue
        if step_id in bits:
            step["id"].complain(f"there is already a step `{step_id}`")
        else:
            bits[step_id] = 1 << len(bits)
    return bits


def bits_within(step: Field, bits: Mapping[str, int]) -> int:
    """The bits of a step and of all steps inside it."""
    mask = bits.get(str(step.value.get("id")), 0)
    for inner in step["steps"].items():
        mask |= bits_within(inner, bits)
    return mask


def per_item_bits(step: Field, bits: Mapping[str, int]) -> int:
    """The bits of those steps inside this one that belong to a `for_each`."""
    mask = 0
    for inner in step["steps"].items():
        if "for_each" in step:
            mask |= bits_within(inner, bits)
        else:
            mask |= per_item_bits(inner, bits)
    return mask


def order(siblings: list[Field], bits: Mapping[str, int], finished: int) -> list[tuple[tuple[int, ...], int]]:
    """For each step, the siblings that it waits for, and the bits of all steps that have run by then."""
    within = [bits_within(step, bits) for step in siblings]
    waits = dict(enumerate(_direct_waits(siblings, bits, finished)))
    before = [finished] * len(siblings)
    try:
        for position in TopologicalSorter(waits).static_order():
            for earlier in waits[position]:
                before[position] |= before[earlier] | within[earlier]
    except CycleError as error:
        cycle = list(reversed(error.args[1]))
        _report_cycle(siblings, cycle)
        before = [ALL_STEPS] * len(siblings)
    return list(zip(waits.values(), before, strict=True))


def _report_cycle(siblings: list[Field], cycle: list[int]) -> None:
    names = " -> ".join(siblings[position].get("id", f"step {position + 1}") for position in cycle)
    culprit = next(siblings[position] for position in cycle if siblings[position]["needs"])
    culprit["needs"].complain(f"these steps wait for each other in a cycle: {names}")


def _positions_by_id(siblings: list[Field]) -> dict[str | None, int]:
    """For each id, the position of the sibling that is that step or holds it."""
    positions = {}
    for position, step in enumerate(siblings):
        positions[step.get("id")] = position
        for inner in nested_steps(step["steps"]):
            positions[inner.get("id")] = position
    return positions


def _direct_waits(siblings: list[Field], bits: Mapping[str, int], finished: int) -> Iterator[tuple[int, ...]]:
    """For each step, the positions of the siblings that it waits for."""
    positions = _positions_by_id(siblings)
    last_in_order = 0
    for position, step in enumerate(siblings):
        if not step["needs"]:
            # The last step without `needs` has itself waited for all before it.
            yield tuple(range(last_in_order, position))
            last_in_order = position
            continue
        for need in step["needs"].items():
            if need.value not in bits:
                need.complain(f"there is no step `{need.value}`{suggestion(need.value, bits)}")
            elif need.value not in positions and not bits[need.value] & finished:
                need.complain(f"step `{need.value}` is outside this group; name it in the `needs` of the group")
        yield tuple(positions[need] for need in step["needs"].texts() if need in positions)
