"""What is valid in a template, and almost certainly not meant."""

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
    """Each with its line."""
    for line in templates.lines_with_dollar_braces(source):
        yield line, _DOLLAR
    if "status" not in source:
        return
    loops = (node for node in parsed if isinstance(node, nodes.For) and _is_results(node.iter))
    rows = {loop.target.name for loop in loops if isinstance(loop.target, nodes.Name)}
    assigned = {node.name for node in parsed if isinstance(node, nodes.Name) and node.ctx != "load"}
    for node in parsed:
        for statuses, other in _comparisons(node, rows, "status" not in assigned):
            for word in _texts(other):
                if word not in statuses:
                    meant = _MEANT.get(word.lower(), word.lower())
                    yield node.lineno, f"there is no status `{word}`{suggestion(meant, statuses)}"


def _comparisons(
    node: nodes.Node, rows: set[str], may_be_the_runs: bool
) -> Iterator[tuple[tuple[str, ...], nodes.Node]]:
    """What a status is compared with there, and which statuses there are."""
    sides: list[nodes.Node] = []
    match node:
        case nodes.Compare(expr=left, ops=[nodes.Operand(op="eq" | "ne", expr=right)]):
            sides = [left, right]
        case nodes.Compare(
            expr=left, ops=[nodes.Operand(op="in" | "notin", expr=nodes.List() | nodes.Tuple() as right)]
        ):
            sides = [left, right]
        case nodes.Test(node=left, name=name, args=[right]) if name in _EQUALITIES:
            sides = [left, right]
        case nodes.Filter(
            name="selectattr" | "rejectattr", args=[nodes.Const(value="status"), nodes.Const(value=test), right]
        ):
            if test in _EQUALITIES and _is_results(node.node):
                yield _STEP_STATUSES, right
    for one, other in zip(sides, reversed(sides), strict=True):
        if _is_a_steps_status(one, rows):
            yield _STEP_STATUSES, other
        elif may_be_the_runs and isinstance(one, nodes.Name) and one.name == "status":  # In a drill.
            yield _RUN_STATUSES, other


def _is_a_steps_status(node: nodes.Node, rows: set[str]) -> bool:
    owner = _owner(node, "status")
    if isinstance(owner, nodes.Name):
        return owner.name in rows
    return _is_a_step(owner) or (isinstance(owner, nodes.Getitem) and _is_results(owner.node))


def _is_results(node: nodes.Node | None) -> bool:
    while isinstance(node, nodes.Filter) and node.name != "map":
        node = node.node
    return (isinstance(node, nodes.Name) and node.name == "results") or _is_a_step(_owner(node, "results"))


def _is_a_step(node: nodes.Node | None) -> bool:
    if not isinstance(node, nodes.Getattr | nodes.Getitem):
        return False
    return isinstance(node.node, nodes.Name) and node.node.name == "steps"


def _owner(node: nodes.Node | None, key: str) -> nodes.Node | None:
    """The `a` of `a.KEY` or `a["KEY"]`."""
    match node:
        case nodes.Getattr(node=owner, attr=name) | nodes.Getitem(node=owner, arg=nodes.Const(value=name)) if (
            name == key
        ):
            return owner
    return None


def _texts(node: nodes.Node) -> list[str]:
    items = node.items if isinstance(node, nodes.List | nodes.Tuple) else [node]
    return [item.value for item in items if isinstance(item, nodes.Const) and isinstance(item.value, str)]
