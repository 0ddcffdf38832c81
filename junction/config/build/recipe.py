"""From the fields of a recipe to a `Recipe`, and to the recipes that it uses."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath

from junction import templates
from junction.config import inputs
from junction.config.build import ordering
from junction.config.build import template_fields as read
from junction.config.build.drills import build_drills
from junction.config.build.references import Visible
from junction.config.build.steps import StepBuilder
from junction.config.locating import NotFetched, find_recipe
from junction.config.read.document import Document, Field
from junction.config.recipe import DIGEST_NAMES, Number, Preparation, Recipe, Uses
from junction.config.settings import Settings
from junction.errors import JunctionError
from junction.text import suggestion

MAX_USES_DEPTH = 16

_EVERYWHERE = frozenset({"inputs", "steps", "run", "workspace", "git", "here", "python", "shell"})
_BEFORE_THE_STEPS = _EVERYWHERE - {"steps"}
_TAKEOVER_NAMES = ("agent", "kind", "reason", "passed_over", "notes", "output", "changes", "messages", "parked")


def build_recipe(root: Field, config: Field | None, settings: Settings) -> Recipe:
    """Build the recipe that is run. Unlike one that it uses, it has drills and takes some keys from the config."""
    recipe, end = _RecipeBuilder(settings).build(root)
    limits = recipe.limits
    if config:
        limits += (_limits(config["limits"], end),)
    handover_template = root["handover_template"]
    if config is not None and "handover_template" not in root:
        handover_template = config["handover_template"]
    worktrees = recipe.worktrees
    if config is not None and worktrees is None:
        worktrees = _preparation(config["worktrees"], Visible(_BEFORE_THE_STEPS))
    own_agents: tuple[str, ...] = ()
    if root.get("agents"):
        own_agents = tuple(agent.name for agent in settings.agents if agent.kind)
    return replace(
        recipe,
        limits=limits,
        worktrees=worktrees,
        handover_template=read.template_file(handover_template, end.with_names(*_TAKEOVER_NAMES, *DIGEST_NAMES)),
        agents_named=own_agents or recipe.agents_named,
        drills=build_drills(root["drills"], recipe, end),
    )


class _RecipeBuilder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._open: list[Path] = []
        """The recipes that are being built, each used by the one before it."""
        self._built: dict[Path, Recipe] = {}

    def build(self, root: Field) -> tuple[Recipe, Visible]:
        """The parts of a recipe that travel with `uses`, and what is visible once it has run."""
        declared = {name: inputs.declare(name, field) for name, field in root["inputs"].entries()}
        start = Visible(_EVERYWHERE, declared, ordering.number_steps(root["steps"]))
        builder = StepBuilder(self._settings, self._uses)
        self._open.append(root.document.path.resolve())
        steps = builder.steps(root["steps"], start, "step")
        self._open.pop()
        end = replace(start, finished=ordering.ALL_STEPS, per_item=ordering.per_item_bits(root, start.steps))
        recipe = Recipe(
            path=root.document.path,
            name=root.get("name", root.document.path.stem),
            description=root.get("description", ""),
            inputs=declared,
            steps=steps,
            output=read.template(root["output"], end),
            error=read.template(root["error"], end),
            limits=(_limits(root["limits"], end),),
            env=read.variables(root["env"], Visible(_BEFORE_THE_STEPS, declared)),
            worktrees=_preparation(root["worktrees"], Visible(_BEFORE_THE_STEPS, declared)),
            needs_agents=builder.has_tasks,
            agents_named=tuple(dict.fromkeys(builder.agents_named)),
        )
        return recipe, end

    def _uses(self, step: Field, visible: Visible) -> Uses:
        given = read.nested(step["with"], visible)
        try:
            recipe = self._load(step["uses"])
        except NotFetched:
            recipe = None
        except JunctionError as error:
            step["uses"].complain(str(error))
            recipe = None
        if recipe:
            _check_with(step, recipe)
        return Uses(recipe, given or {})

    def _load(self, name: Field) -> Recipe | None:
        """The recipe that a `uses` names. None if the name or the file has a fault that is already reported."""
        if not name:
            return None
        sources = name.document.sources
        place = f"{name.document.path}: {name.path}"
        if place not in sources.found:
            sources.found[place] = find_recipe(name.value, name.folder, may_fetch=sources.may_fetch)
        path = sources.found[place]
        self._check_nesting(path)
        if path not in self._built:
            root = Document(path, sources).root
            if not root:
                return None
            if "steps" not in root:
                raise JunctionError(f"{path.name} has no `steps`, so it is not a recipe")
            recipe, _ = self.build(root)
            self._built[path] = recipe
        return self._built[path]

    def _check_nesting(self, path: Path) -> None:
        resolved = path.resolve()
        if resolved in self._open:
            start = self._open.index(resolved)
            circle = [*self._open[start:], path]
            names = " -> ".join(file.name for file in circle)
            raise JunctionError(f"these recipes use each other in a circle: {names}")
        if len(self._open) > MAX_USES_DEPTH:
            raise JunctionError(f"recipes use each other more than {MAX_USES_DEPTH} deep")


def _check_with(step: Field, recipe: Recipe) -> None:
    """Hold a step's `with` against the inputs of the recipe that it uses."""
    for name, given in step["with"].entries():
        if name not in recipe.inputs:
            given.complain(f"{recipe.name} has no input `{name}`{suggestion(name, recipe.inputs)}", about_key=True)
            continue
        is_template = isinstance(given.value, str) and templates.has_markup(given.value)
        if given and not is_template:
            inputs.check(recipe.inputs[name], given)
    for name, wanted in recipe.inputs.items():
        if wanted.required and name not in step["with"]:
            step["uses"].complain(f"{recipe.name} needs the input `{name}`; give it under `with`")


def _preparation(field: Field, visible: Visible) -> Preparation | None:
    if not field:
        return None
    for pattern in field["copy"].items():
        if PurePath(pattern.value).is_absolute() or ".." in PurePath(pattern.value).parts:
            pattern.complain("a pattern of `copy` must stay inside the workspace")
    return Preparation(read.command(field["setup"], visible), field["copy"].texts(), field.folder)


def _limits(field: Field, end: Visible) -> Mapping[str, Number]:
    visible = Visible(frozenset({"inputs"}), end.inputs)
    limits = {}
    for name, entry in field.entries():
        if name in ("timeout", "max_wait"):
            limit = read.duration(entry, visible)
        else:
            limit = read.number(entry, visible, default=0)
        if limit is not None:
            limits[name] = limit
    return limits
