"""What a run is asked to do, and how that is saved with the run and brought back."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from junction import files
from junction.agents.secrets import Secrets, learn_url
from junction.config import inputs, loading
from junction.config.lookup import find_config
from junction.config.read.document import Sources
from junction.config.recipe import Recipe, Run, Uses
from junction.config.settings import Settings
from junction.errors import UsageError
from junction.journal.events import RunResumed, RunStarted
from junction.journal.history import History
from junction.journal.runs import digest
from junction.redaction import Redactor
from junction.templates import has_markup, to_json
from junction.values import frozen

if TYPE_CHECKING:
    from junction.agents.driver import TranscriptCopy


@frozen
class Request:
    recipe: Recipe
    settings: Settings
    sources: Sources
    inputs: dict[str, Any]
    workspace: Path
    transcripts: tuple["TranscriptCopy", ...] = ()
    """For a worker's task, those that its runner has sent along."""
    wait: bool | None = None
    """For an agent's reset: True for as long as it takes, False not at all, and None for a short while."""

    @property
    def config_text(self) -> str | None:
        """As it was loaded."""
        if self.settings.config_path is None:
            return None
        return self.sources.texts.get(self.settings.config_path)

    @property
    def recipe_texts(self) -> dict[Path, str]:
        """Of the files that are saved with the run."""
        config = self.settings.config_path
        return {path: text for path, text in self.sources.texts.items() if path != config or path == self.recipe.path}

    def redactor(self) -> Redactor:
        redactor = Secrets(self.settings.agents, self.settings.notify).redactor
        self.teach(redactor)
        return redactor

    def teach(self, redactor: Redactor) -> None:
        """Before anything is saved: the inputs and texts that are named, or will be passed on, as credentials."""
        for variable, text in _passed_on(self.recipe, self.inputs):
            redactor.learn_variable(variable, text, in_a_recipe=True)
        for url in self.sources.notify_urls:
            learn_url(redactor, url)
        hub = self.settings.hub
        redactor.learn(hub.store_key or "")
        redactor.learn(urlsplit(hub.store or "").password or "")

    def run_started(self, run_id: str, family: str) -> RunStarted:
        config = self.settings.config_path
        texts = {str(path): text for path, text in self.recipe_texts.items()}
        return RunStarted(
            **self.run_resumed(run_id, family)._asdict(),
            name=self.recipe.name,
            steps=[step.id for step in self.recipe.walk()],
            workspace=str(self.workspace),
            recipe=str(self.recipe.path),
            config=str(config) if config else None,
            used={place: str(path) for place, path in self.sources.found.items()},
            files=texts,
            inputs=self.inputs,
            file_digests={path: digest(text) for path, text in texts.items()},
            input_digests={name: digest(value) for name, value in self.inputs.items()},
        )

    def run_resumed(self, run_id: str, family: str) -> RunResumed:
        """It holds the config, so that the next resume can tell how that has changed."""
        return RunResumed(run_id, os.getpid(), family, self.config_text, digest(self.config_text))


def _passed_on(recipe: Recipe, given: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each text that is known before the run, under each name that it gets as an input or a variable."""
    for name, value in given.items():
        if isinstance(value, str):
            yield name, value
    yield from _known_texts(recipe.env, given)
    for step in recipe.walk():
        match step.action:
            case Run(env=env):
                yield from _known_texts(env, given)
            case Uses(Recipe() as used, values):
                defaults = {name: wanted.default for name, wanted in used.inputs.items()}
                yield from _passed_on(used, defaults | dict(_known_texts(values, given)))


def _known_texts(values: Mapping[str, Any], given: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """For each name: its value if that is plain text, or else the inputs that its template refers to."""
    for name, value in values.items():
        if not isinstance(value, str):
            continue
        if not has_markup(value):
            yield name, value
            continue
        for input_name in re.findall(r"\binputs\W+(\w+)", value):
            if isinstance(given.get(input_name), str):
                yield name, given[input_name]


def load_recipe(path: Path, config: Path | None, workspace: Path, sources: Sources) -> tuple[Recipe, Settings]:
    recipe, settings = loading.load(path, config, workspace, sources)
    if recipe is None:
        raise UsageError(f"{path.name} has no `steps`, so it is a config and not a recipe")
    return recipe, settings


def saved_recipe(history: History, workspace: Path, config: Path | None) -> tuple[Recipe, Settings, Sources]:
    """The recipe as it was. The config is today's, so that a key or an agent can be mended."""
    start = history.start
    sources = saved_sources(history, workspace)
    moved = _Move.of(history, workspace)
    for name, text in start.files.items():
        if digest(text) == start.file_digests[name]:
            continue
        del sources.texts[moved.path(name)]
        if digest(sources.read(moved.path(name))) != start.file_digests[name]:
            raise UsageError(
                f"{name} holds a secret, so it was not saved with the run, and it has changed since. "
                "`junction resume --reload` takes it as it is now"
            )
    config = config or config_of(history, workspace)
    recipe, settings = load_recipe(moved.path(start.recipe), config, workspace, sources)
    return recipe, settings, sources


def saved_sources(history: History, workspace: Path) -> Sources:
    """With their secrets masked."""
    sources = Sources(is_saved=True)
    moved = _Move.of(history, workspace)
    sources.found = {moved.place(place): moved.path(path) for place, path in history.start.used.items()}
    sources.texts = {moved.path(name): text for name, text in history.start.files.items()}
    return sources


def edited_files(history: History, workspace: Path) -> dict[Path, str]:
    """The recipe's files that differ from the saved ones, with their texts of today."""
    moved = _Move.of(history, workspace)
    edited = {}
    for name, saved in history.start.file_digests.items():
        path = moved.path(name)
        # A recipe may have come through a pipe, where reading would block.
        with suppress(UsageError, OSError):
            if path.is_file():
                text = Sources().read(path)
                if digest(text) != saved:
                    edited[path] = text
    return edited


def config_of(history: History, workspace: Path) -> Path | None:
    """The one that a resume reads, unless it is told another."""
    if history.start.config:
        return _Move.of(history, workspace).path(history.start.config)
    return find_config(None, workspace)


@frozen
class _Move:
    """Of a repository, or a workspace outside one, since the run began."""

    old: Path
    new: Path

    @classmethod
    def of(cls, history: History, workspace: Path) -> "_Move":
        old = history.first_workspace or workspace
        new = workspace
        top = files.repository_root(workspace) or workspace
        while new != top and old.name == new.name:
            old = old.parent
            new = new.parent
        return cls(old, new)

    def path(self, saved: str) -> Path:
        path = Path(saved)
        if path.is_relative_to(self.old):
            return self.new / path.relative_to(self.old)
        return path

    def place(self, saved: str) -> str:
        """A text that starts with a file's path."""
        folder = f"{self.old}{os.sep}"
        if saved.startswith(folder):
            return f"{self.new}{os.sep}{saved.removeprefix(folder)}"
        return saved


def restore(history: History, workspace: Path, config: Path | None, given: dict[str, str]) -> Request:
    recipe, settings, sources = saved_recipe(history, workspace, config)
    return Request(recipe, settings, sources, _inputs(history, recipe, given), workspace)


def as_edited(history: History, workspace: Path, config: Path | None, given: dict[str, str]) -> Request:
    """Like `restore`, with the recipe as its files are now."""
    path = _Move.of(history, workspace).path(history.start.recipe)
    if not path.is_file():
        raise UsageError(f"there is no file {path} to reload; a plain `junction resume` takes the saved recipe")
    sources = Sources(may_fetch=True)
    recipe, settings = load_recipe(path, config or config_of(history, workspace), workspace, sources)
    return Request(recipe, settings, sources, _inputs(history, recipe, given), workspace)


def _inputs(history: History, recipe: Recipe, given: dict[str, str]) -> dict[str, Any]:
    """Those that the run began with stay as they were."""
    kept = {name: value for name, value in history.start.inputs.items() if name in recipe.inputs}
    to_bind = {name: wanted for name, wanted in recipe.inputs.items() if name in given or name not in kept}
    values = kept | inputs.bind(to_bind, given)
    for name in kept:
        if digest(values[name]) == history.start.input_digests[name]:
            continue
        if name in given:
            raise UsageError(f"input `{name}` is not what the run began with; a resume cannot change an input")
        raise UsageError(f"input `{name}` holds a secret, so it was not saved; give it again with -i {name}=VALUE")
    return values


def single_task(
    name: str, keys: dict[str, Any], texts: dict[str, str], config: Path | None, workspace: Path, **top: Any
) -> Request:
    """A recipe that is in no file. The task's texts are its inputs, and so stay data."""
    templates = {key: f"{{{{ inputs.{key} }}}}" for key in texts}
    document = {"name": name, "inputs": {key: {} for key in texts}, "steps": [{"id": name, **keys, **templates}], **top}
    path = workspace / f"({name})"
    sources = Sources()
    sources.texts[path] = to_json(document, 1)
    recipe, settings = load_recipe(path, config, workspace, sources)
    return Request(recipe, settings, sources, texts, workspace)
