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

_NAMES_IN_EXPECT = frozenset({"status", "output", "error", "steps", "files"})


def build_drills(field: Field, recipe: Recipe, end: Visible) -> tuple[Drill, ...]:
    if not field:
        return ()
    # A drill looks at a finished run, so one bit will do for all steps.
    steps = dict.fromkeys(_labels(recipe), 1)
    step_fields = (*STEP_FIELDS, "attempts", "prompts")
    visible = replace(end, names=_NAMES_IN_EXPECT, steps=steps, per_item=0, step_fields=step_fields)
    return tuple(_drill(item, recipe, visible) for item in field.items())


def _labels(recipe: Recipe) -> Iterator[str]:
    """The name of each step in a drill. A step of a used recipe has the form `outer.inner`."""
    for step in recipe.walk():
        yield step.id
        if isinstance(step.action, Uses) and step.action.recipe:
            for inner in _labels(step.action.recipe):
                yield f"{step.id}.{inner}"


def _drill(field: Field, recipe: Recipe, visible: Visible) -> Drill:
    try:
        given = inputs.bind(recipe.inputs, field.get("inputs", {}), how="give it under the drill's `inputs`")
    except UsageError as error:
        place = field["inputs"] or field
        for line in str(error).splitlines():
            place.complain(line)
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
    outermost_step = step.partition(".")[0]
    if step and outermost_step not in visible.steps:
        field["step"].complain(f"there is no step `{step}`{suggestion(step, visible.steps)}")
    given = {key: entry.value for key, entry in field.entries() if entry}
    given.update(step=step, files=_files(field["files"]))
    return Cue(**given)


def _files(field: Field) -> dict[str, str]:
    contents = {}
    for name, entry in field.entries():
        path = PurePath(name)
        if not name or path.is_absolute() or ".." in path.parts or ".git" in path.parts:
            entry.complain("a drill's files must lie inside its scratch folder", about_key=True)
        contents[name] = entry.value or ""
    return contents
