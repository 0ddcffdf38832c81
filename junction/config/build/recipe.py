"""From the fields of a recipe to a `Recipe`, and to the recipes that it uses."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from junction import templates
from junction.config import inputs
from junction.config.build import ordering
from junction.config.build import template_fields as read
from junction.config.build.drills import build_drills
from junction.config.build.references import Visible
from junction.config.build.steps import StepBuilder
from junction.config.locating import NotFetched, find_recipe
from junction.config.read.document import Document, Field
from junction.config.recipe import Number, Recipe, Uses
from junction.config.settings import Settings
from junction.errors import JunctionError
from junction.text import suggestion

MAX_USES_DEPTH = 16

_EVERYWHERE = frozenset({"inputs", "steps", "run", "workspace", "git", "here", "python", "shell"})
_TAKEOVER_NAMES = ("agent", "kind", "reason", "notes", "output", "changes", "messages", "parked")


def build_recipe(root: Field, config: Field | None, settings: Settings) -> Recipe:
    recipe, end = _Builder(settings).build(root)
    takeover = (root if "handover_template" in root or config is None else config)["handover_template"]
    own_agents = [agent.name for agent in settings.agents if agent.kind] if root.get("agents") else []
    return replace(
        recipe,
        limits=(*recipe.limits, _limits(config["limits"], end)) if config else recipe.limits,
        handover_template=read.template_file(takeover, end.with_names(*_TAKEOVER_NAMES)),
        agents_named=tuple(own_agents or recipe.agents_named),
        drills=build_drills(root["drills"], recipe, end),
    )


class _Builder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._open: list[Path] = []
        self._built: dict[Path, Recipe] = {}

    def build(self, root: Field) -> tuple[Recipe, Visible]:
        """The parts of a recipe that travel with `uses`, and what is visible once it has run."""
        declared = {name: inputs.declare(name, field) for name, field in root["inputs"].entries()}
        start = Visible(_EVERYWHERE, declared, ordering.number_steps(root["steps"]))
        builder = StepBuilder(self._settings, self._uses)
        self._open.append(root.document.path.resolve())
        steps = builder.steps(root["steps"], start, "step")
        self._open.pop()
        end = replace(start, finished=-1, per_item=ordering.per_item_bits(root, start.steps))
        recipe = Recipe(
            path=root.document.path,
            name=root.get("name", root.document.path.stem),
            description=root.get("description", ""),
            inputs=declared,
            steps=steps,
            output=read.template(root["output"], end),
            error=read.template(root["error"], end),
            limits=(_limits(root["limits"], end),),
            needs_agents=builder.has_tasks,
            agents_named=tuple(dict.fromkeys(builder.agents_named)),
        )
        return recipe, end

    def _uses(self, step: Field, visible: Visible) -> Uses:
        read.check_strings(step["with"], visible)
        try:
            recipe = self._load(step["uses"]) if step["uses"] else None
        except NotFetched:
            recipe = None
        except JunctionError as error:
            step["uses"].complain(str(error))
            recipe = None
        if recipe:
            _check_with(step, recipe)
        return Uses(recipe, step.get("with", {}))

    def _load(self, name: Field) -> Recipe | None:
        sources, place = name.document.sources, f"{name.document.path}: {name.path}"
        if place not in sources.found:
            sources.found[place] = find_recipe(name.value, name.folder, may_fetch=sources.may_fetch)
        path = sources.found[place]
        if path.resolve() in self._open:
            circle = [*self._open[self._open.index(path.resolve()) :], path]
            raise JunctionError(f"these recipes use each other in a circle: {' -> '.join(p.name for p in circle)}")
        if len(self._open) > MAX_USES_DEPTH:
            raise JunctionError(f"recipes use each other more than {MAX_USES_DEPTH} deep")
        if path not in self._built:
            if not (root := Document(path, sources).root):
                return None
            if "steps" not in root:
                raise JunctionError(f"{path.name} has no `steps`, so it is not a recipe")
            self._built[path], _ = self.build(root)
        return self._built[path]


def _check_with(step: Field, recipe: Recipe) -> None:
    for name, given in step["with"].entries():
        if name not in recipe.inputs:
            given.complain(f"{recipe.name} has no input `{name}`{suggestion(name, recipe.inputs)}", about_key=True)
        elif given and not (isinstance(given.value, str) and templates.has_markup(given.value)):
            inputs.check(recipe.inputs[name], given)
    for name, wanted in recipe.inputs.items():
        if wanted.required and name not in step["with"]:
            step["uses"].complain(f"{recipe.name} needs the input `{name}`; give it under `with`")


def _limits(field: Field, end: Visible) -> Mapping[str, Number]:
    visible = Visible(frozenset({"inputs"}), end.inputs)
    limits = {
        name: read.duration(limit, visible) if name in ("timeout", "max_wait") else read.number(limit, visible, 0)
        for name, limit in field.entries()
    }
    return {name: limit for name, limit in limits.items() if limit is not None}
