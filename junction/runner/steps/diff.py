"""A `diff` step: what an earlier step has changed, in all its rounds so far."""

from junction.config.recipe import Diff
from junction.journal import keys
from junction.journal.results import Result, succeeded
from junction.runner.scope import Scope


async def show_changes(action: Diff, scope: Scope) -> Result:
    if scope.snapshots is None or not scope.snapshots.covers_anything:
        scope.warn("it has no changes to show, since snapshots are taken only in a git repository")
        return succeeded("")
    if scope.isolation:
        await scope.isolation.mend()
    wanted = _key_of(action.step, scope)

    def is_by_the_step(key: str) -> bool:
        return wanted in keys.all_around(keys.without_rounds(key))

    patch = await scope.snapshots.patch(is_by_the_step)
    return succeeded(scope.redact(patch.decode(errors="replace")))


def _key_of(step_id: str, scope: Scope) -> str | None:
    """Without its rounds. Inside a `for_each`, that of the same item."""
    label = scope.label_prefix + step_id
    own_keys = [key for key, done in scope.history.finished.items() if done.step == label]
    for items in keys.items_around(scope.key):
        for key in own_keys:
            if keys.items_around(key)[0] == items:
                return keys.without_rounds(key)
    return None
