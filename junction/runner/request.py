"""What a run is asked to do, and how that is saved with the run and brought back."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from junction import files
from junction.config import inputs, loading
from junction.config.lookup import find_config
from junction.config.read.document import Sources
from junction.config.recipe import Recipe, Run, Uses
from junction.config.settings import Settings
from junction.errors import UsageError
from junction.journal.history import History
from junction.journal.runs import digest
from junction.redaction import Redactor
from junction.templates import has_markup, to_json


@dataclass(frozen=True)
class Request:
    recipe: Recipe
    settings: Settings
    sources: Sources
    inputs: dict[str, Any]
    workspace: Path

    @property
    def config_text(self) -> str | None:
        """As it was loaded."""
        path = self.settings.config_path
        return self.sources.texts.get(path) if path else None

    def redactor(self) -> Redactor:
        from junction.agents.secrets import Secrets

        redactor = Secrets(self.settings.agents).redactor
        self.teach(redactor)
        return redactor

    def teach(self, redactor: Redactor) -> None:
        """Before anything is saved: the inputs and texts that are named, or will be passed on, as credentials."""
        for variable, text in _passed_on(self.recipe, self.inputs):
            redactor.learn_variable(variable, text, in_a_recipe=True)
        hub = self.settings.hub
        for secret in (hub.store_key, hub.store and urlsplit(hub.store).password):
            redactor.learn(secret or "")

    def loaded_config(self) -> dict[str, Any]:
        """Fields of `run_started` and `run_resumed`, by which a resume can tell how the config has changed."""
        return {"config_text": self.config_text, "config_digest": digest(self.config_text)}

    def saved(self) -> dict[str, Any]:
        """The fields of `run_started`. The journal redacts texts and inputs, so digests tell which are still whole."""
        config = self.settings.config_path
        texts = {
            str(path): text for path, text in self.sources.texts.items() if path != config or path == self.recipe.path
        }
        return {
            "name": self.recipe.name,
            "steps": [step.id for step in self.recipe.walk()],
            "workspace": str(self.workspace),
            "recipe": str(self.recipe.path),
            "config": config and str(config),
            "used": {place: str(path) for place, path in self.sources.found.items()},
            "files": texts,
            "inputs": self.inputs,
            "file_digests": {path: digest(text) for path, text in texts.items()},
            "input_digests": {name: digest(value) for name, value in self.inputs.items()},
        }


def _passed_on(recipe: Recipe, given: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each text that is known before the run, under each name that it gets as an input or a variable."""

    def known_texts(value: Any) -> list[str]:
        if not isinstance(value, str) or not has_markup(value):
            return [value] if isinstance(value, str) else []
        return [text for name in re.findall(r"\binputs\W+(\w+)", value) if isinstance(text := given.get(name), str)]

    yield from ((name, value) for name, value in given.items() if isinstance(value, str))
    for step in recipe.walk():
        match step.action:
            case Run(env=env):
                yield from ((variable, text) for variable, value in env.items() for text in known_texts(value))
            case Uses(Recipe() as used, values):
                defaults = {name: wanted.default for name, wanted in used.inputs.items()}
                known = {name: text for name, value in values.items() for text in known_texts(value)}
                yield from _passed_on(used, defaults | known)


def load_recipe(path: Path, config: Path | None, workspace: Path, sources: Sources) -> tuple[Recipe, Settings]:
    recipe, settings = loading.load(path, config, workspace, sources)
    if recipe is None:
        raise UsageError(f"{path.name} has no `steps`, so it is a config and not a recipe")
    return recipe, settings


def saved_recipe(history: History, workspace: Path, config: Path | None) -> tuple[Recipe, Settings, Sources]:
    """The recipe as it was. The config is today's, so that a key or an agent can be mended."""
    start, sources, moved = history.start, Sources(is_saved=True), _Move.of(history, workspace)
    sources.found.update({moved.place(place): moved.path(path) for place, path in start["used"].items()})
    for name, text in start["files"].items():
        if digest(text) == start["file_digests"][name]:
            sources.texts[moved.path(name)] = text
        elif digest(sources.read(moved.path(name))) != start["file_digests"][name]:
            raise UsageError(f"{name} holds a secret, so it was not saved with the run, and it has changed since")
    recipe, settings = load_recipe(
        moved.path(start["recipe"]), config or config_of(history, workspace), workspace, sources
    )
    return recipe, settings, sources


def config_of(history: History, workspace: Path) -> Path | None:
    """The one that a resume reads, unless it is told another."""
    if saved := history.start["config"]:
        return _Move.of(history, workspace).path(saved)
    return find_config(None, workspace)


@dataclass(frozen=True)
class _Move:
    """Of a repository, or a workspace outside one, since the run began."""

    old: Path
    new: Path

    @classmethod
    def of(cls, history: History, workspace: Path) -> "_Move":
        old, new = history.first_workspace or workspace, workspace
        top = files.repository_root(workspace) or workspace
        while new != top and old.name == new.name:
            old, new = old.parent, new.parent
        return cls(old, new)

    def path(self, saved: str) -> Path:
        path = Path(saved)
        return self.new / path.relative_to(self.old) if path.is_relative_to(self.old) else path

    def place(self, saved: str) -> str:
        """A text that starts with a file's path."""
        folder = f"{self.old}{os.sep}"
        return f"{self.new}{os.sep}{saved.removeprefix(folder)}" if saved.startswith(folder) else saved


def restore(history: History, workspace: Path, config: Path | None, given: dict[str, str]) -> Request:
    start = history.start
    recipe, settings, sources = saved_recipe(history, workspace, config)
    values = start["inputs"] | _typed(recipe, given)
    for name, saved in start["input_digests"].items():
        if digest(values[name]) != saved:
            raise UsageError(
                f"input `{name}` is not what the run began with; a resume cannot change an input"
                if name in given
                else f"input `{name}` holds a secret, so it was not saved; give it again with -i {name}=VALUE"
            )
    return Request(recipe, settings, sources, values, workspace)


def _typed(recipe: Recipe, given: dict[str, str]) -> dict[str, Any]:
    return inputs.bind({name: wanted for name, wanted in recipe.inputs.items() if name in given}, given)


def single_task(
    name: str, keys: dict[str, Any], texts: dict[str, str], config: Path | None, workspace: Path, **top: Any
) -> Request:
    """A recipe that is in no file. The task's texts are its inputs, and so stay data."""
    task = {"id": name, **keys, **{key: f"{{{{ inputs.{key} }}}}" for key in texts}}
    path, sources = workspace / f"({name})", Sources()
    sources.texts[path] = to_json({"name": name, "inputs": {key: {} for key in texts}, "steps": [task], **top}, 1)
    return Request(*load_recipe(path, config, workspace, sources), sources, texts, workspace)
