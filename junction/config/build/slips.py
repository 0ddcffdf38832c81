"""Slips: what is valid in a template, and almost certainly not meant."""

from collections.abc import Iterator

from jinja2 import nodes

from junction import templates
from junction.text import suggestion

_STEP_STATUSES = ("succeeded", "failed", "skipped", "pending", "parked")
_RUN_STATUSES = ("succeeded", "failed", "parked", "cancelled", "interrupted")
_MEANT = {
    **dict.fromkeys(["success", "successful", "ok", "done", "passed", "complete", "completed"], "succeeded"),
    **dict.fromkeys(["failure", "fail", "error", "errored"], "failed"),
}
_EQUALITIES = ("==", "!=", "eq", "ne", "equalto", "in", "notin", "sameas")
_DOLLAR = "`${{ }}` is not junction's syntax; leave out the `$`, or write {{ '$' }} if you mean a dollar sign"


def slips_in(source: str, parsed: list[nodes.Node]) -> Iterator[tuple[int, str]]:
    """Each slip in a template, as its line and a message."""
    for line in templates.lines_with_dollar_braces(source):
        yield line, _DOLLAR
    if "status" in source:
        yield from _unknown_statuses(parsed)


def _unknown_statuses(parsed: list[nodes.Node]) -> Iterator[tuple[int, str]]:
    """Find each comparison of a status with a word that no status has."""
    result_names = _variables_that_hold_a_result(parsed)
    assigned = {node.name for node in parsed if isinstance(node, nodes.Name) and node.ctx != "load"}
    for node in parsed:
        for statuses, other in _status_comparisons(node, result_names, status_is_the_runs="status" not in assigned):
            for word in _texts(other):
                if word not in statuses:
                    meant = _MEANT.get(word.lower(), word.lower())
                    yield node.lineno, f"there is no status `{word}`{suggestion(meant, statuses)}"


def _variables_that_hold_a_result(parsed: list[nodes.Node]) -> set[str]:
    """The `x` of each `for x in results`."""
    names = set()
    for node in parsed:
        if isinstance(node, nodes.For) and _is_results(node.iter) and isinstance(node.target, nodes.Name):
            names.add(node.target.name)
    return names


def _status_comparisons(
    node: nodes.Node, result_names: set[str], *, status_is_the_runs: bool
) -> Iterator[tuple[tuple[str, ...], nodes.Node]]:
    """If the node compares a status: the statuses that there are, and what it is compared with."""
    match node:
        case nodes.Filter(
            name="selectattr" | "rejectattr", args=[nodes.Const(value="status"), nodes.Const(value=test), other]
        ):
            if test in _EQUALITIES and _is_results(node.node):
                yield _STEP_STATUSES, other
    sides = _compared_sides(node)
    if sides is None:
        return
    left, right = sides
    for one, other in ((left, right), (right, left)):
        if _is_a_steps_status(one, result_names):
            yield _STEP_STATUSES, other
        elif status_is_the_runs and isinstance(one, nodes.Name) and one.name == "status":  # In a drill.
            yield _RUN_STATUSES, other


def _compared_sides(node: nodes.Node) -> tuple[nodes.Expr, nodes.Expr] | None:
    """The two sides of `a == b`, `a in [b]`, `a is eq(b)` and their like."""
    match node:
        case nodes.Compare(expr=left, ops=[nodes.Operand(op="eq" | "ne", expr=right)]):
            return left, right
        case nodes.Compare(expr=left, ops=[nodes.Operand(op="in" | "notin", expr=right)]):
            if isinstance(right, nodes.List | nodes.Tuple):
                return left, right
        case nodes.Test(node=left, name=name, args=[right]) if name in _EQUALITIES:
            return left, right
    return None


def _is_a_steps_status(node: nodes.Node, result_names: set[str]) -> bool:
    owner = _owner(node, "status")
    if isinstance(owner, nodes.Name):
        return owner.name in result_names
    if _is_a_step(owner):
        return True
    return isinstance(owner, nodes.Getitem) and _is_results(owner.node)


def _is_results(node: nodes.Node | None) -> bool:
    """Whether it is `results` or `steps.ID.results`, perhaps behind filters that leave the items as they are."""
    while isinstance(node, nodes.Filter) and node.name != "map":
        node = node.node
    if isinstance(node, nodes.Name):
        return node.name == "results"
    return _is_a_step(_owner(node, "results"))


def _is_a_step(node: nodes.Node | None) -> bool:
    if not isinstance(node, nodes.Getattr | nodes.Getitem):
        return False
    return isinstance(node.node, nodes.Name) and node.node.name == "steps"


def _owner(node: nodes.Node | None, key: str) -> nodes.Node | None:
    """The `a` of `a.KEY` or `a["KEY"]`."""
    match node:
        case nodes.Getattr(node=owner, attr=name) | nodes.Getitem(node=owner, arg=nodes.Const(value=name)):
            if name == key:
                return owner
    return None


def _texts(node: nodes.Node) -> list[str]:
    """The fixed strings that a node is, or that it lists."""
    items = [node]
    if isinstance(node, nodes.List | nodes.Tuple):
        items = list(node.items)
    return [item.value for item in items if isinstance(item, nodes.Const) and isinstance(item.value, str)]
