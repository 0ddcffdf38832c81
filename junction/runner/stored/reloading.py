"""`resume --reload`: going on with the recipe as its files are now."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from junction.config.build.recipe import build_recipe
from junction.config.read.document import Document
from junction.config.recipe import Recipe
from junction.errors import UsageError
from junction.journal import events
from junction.journal.history import History
from junction.redaction import MASK, Redactor
from junction.runner import request
from junction.runner.request import Request
from junction.runner.stored.matching import Matching

_PLAIN_MASK = "REDACTED"
"""YAML would read the mask itself as a list."""


def earlier_recipe(history: History, edited: Request) -> Recipe:
    """Only to be compared. It may lack its secrets, and need not fit today's config."""
    sources = request.saved_sources(history, edited.workspace)
    sources.texts = {path: text.replace(MASK, _PLAIN_MASK) for path, text in sources.texts.items()}
    recipe = build_recipe(Document(edited.recipe.path, sources).root, None, edited.settings)
    if [step.id for step in recipe.walk()] != history.start.steps:
        raise UsageError("the saved recipe cannot be read without its secrets, so its steps cannot be matched")
    return recipe


def reload(history: History, earlier: Recipe, edited: Request) -> list[events.Keyed]:
    """The events that bring it about. `history` must have forgotten what the resume will."""
    matching = Matching(history, partial(_masked, edited.redactor()))
    matching.match(earlier.steps, edited.recipe.steps)
    started = edited.run_started(history.start.run, family="")._replace(
        config=_lasting_config(history, edited.workspace)
    )
    fields = started._asdict() | {"renamed": matching.renamed}
    reloaded = events.Reloaded._make(fields[name] for name in events.Reloaded._fields)
    return [(reloaded, None), *((events.Warning(text), None) for text in matching.warnings)]


def _lasting_config(history: History, workspace: Path) -> str | None:
    """One that is named with `-c` holds for one resume only."""
    return history.start.config and str(request.config_of(history, workspace))


def _masked(redactor: Redactor, data: Any) -> str:
    return json.dumps(redactor.data(data), sort_keys=True).replace(MASK, _PLAIN_MASK)
