"""From the fields of a recipe's `drills` to `Drill`s."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from junction.config import inputs
from junction.config.build import template_fields as read
from junction.config.build.references import STEP_FIELDS, Visible
from junction.config.read.document import Field
from junction.config.recipe import Cue, Drill, Recipe, Uses
from junction.errors import UsageError
from junction.text import suggestion

_NAMES = frozenset({"status", "output", "error", "steps", "files"})


def build_drills(field: Field, recipe: Recipe, end: Visible) -> tuple[Drill, ...]:
    if not field:
        return ()
    labels = list(_labels(recipe))
    fields = (*STEP_FIELDS, "attempts", "prompts")
    visible = replace(end, names=_NAMES, steps=dict.fromkeys(labels, 1), per_item=0, step_fields=fields)
    return tuple(_drill(item, recipe, visible) for item in field.items())


def _labels(recipe: Recipe) -> Iterator[str]:
    for step in recipe.walk():
        yield step.id
        if isinstance(step.action, Uses) and step.action.recipe:
            yield from (f"{step.id}.{inner}" for inner in _labels(step.action.recipe))


def _drill(field: Field, recipe: Recipe, visible: Visible) -> Drill:
    try:
        given = inputs.bind(recipe.inputs, field.get("inputs", {}), how="give it under the drill's `inputs`")
    except UsageError as error:
        for line in str(error).splitlines():
            (field["inputs"] or field).complain(line)
        given = {}
    return Drill(
        name=field.get("name", ""),
        inputs=given,
        agents=field["agents"].texts(),
        files=_files(field["files"]),
        script=tuple(_cue(item, visible) for item in field["script"].items()),
        expect=tuple(read.expression(item, visible) or "" for item in field["expect"].items()),
    )


def _cue(field: Field, visible: Visible) -> Cue:
    step = field.get("step", "")
    # The steps of a recipe that is not fetched yet are unknown.
    if step and step.partition(".")[0] not in visible.steps:
        field["step"].complain(f"there is no step `{step}`{suggestion(step, visible.steps)}")
    given = {key: entry.value for key, entry in field.entries() if entry}
    given.update(step=step, files=_files(field["files"]))
    return Cue(**given)


def _files(field: Field) -> dict[str, str]:
    for name, entry in field.entries():
        if not name or PurePath(name).is_absolute() or {"..", ".git"} & set(PurePath(name).parts):
            entry.complain("a drill's files must lie inside its scratch folder", about_key=True)
    return {name: entry.value or "" for name, entry in field.entries()}
