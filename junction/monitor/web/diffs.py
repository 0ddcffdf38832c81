"""What a piece of work has changed, redacted. Snapshots and commits hold the files as they are, secrets and all."""

from junction import files
from junction.agents.secrets import Secrets
from junction.config.settings import Secret
from junction.errors import JunctionError
from junction.git import git
from junction.journal import keys
from junction.journal.records import TaskRecord
from junction.journal.runs import digest
from junction.monitor.web import Json, texts
from junction.monitor.web.watched import WatchedRun
from junction.redaction import Redactor
from junction.runner.stored.undo import diff_of_work
from junction.transcripts.wording import plain

_AS_A_PATCH = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", "--patch", "--root", "--no-commit-id")


def holder_of_changes(run: WatchedRun, key: str) -> str | None:
    """The key under which the changes of this work are known. None if the run has recorded none at all.

    That is the outermost work with a tree of its own. In the workspace itself, a step's tasks cannot be told apart.
    """
    for outer in sorted(keys.all_around(key), key=len):
        if _tree_of(run, outer):
            return outer
    if run.stored.snapshots.is_dir():
        return keys.own_step(key)
    return None


class Diffs:
    def __init__(self, run: WatchedRun) -> None:
        self._run = run
        self._secrets: Secrets | None = None

    async def of(self, key: str, size: texts.Size) -> Json:
        """`key` is one that `holder_of_changes` has given."""
        shown: Json = {"name": keys.shown(key)}
        try:
            patch = await self._patch(key)
            if not patch:
                return shown
            redactor = await self._knowing_redactor()
        except JunctionError as error:
            return shown | {"problem": str(error)}
        # Redacted before it is cut, or half a secret could be left. An override in code is spelt out.
        text = plain(redactor.text(patch.decode(errors="replace")))
        return shown | {"patch": {"text": text[: size.diff], "is_cut": len(text) > size.diff}}

    async def _patch(self, key: str) -> bytes:
        stored = self._run.stored
        tree = _tree_of(self._run, key)
        if tree and tree.committed:
            return await self._commit(tree, tree.committed.commit)
        if tree and not tree.is_merged:
            raise JunctionError("this work has a tree of its own, and has not been delivered from there")
        return await diff_of_work(stored, {key}, summary=False, binary=False)

    async def _commit(self, tree: TaskRecord, commit: str) -> bytes:
        folder = self._run.stored.workspace
        if tree.start and tree.start.root:
            # Unless the repository has moved since, and the workspace with it.
            folder = files.repository_root(folder / tree.start.root) or folder
        return await git(folder, *_AS_A_PATCH, "--end-of-options", commit, "--")

    async def _knowing_redactor(self) -> Redactor:
        """One that has learnt the secrets that the run's own had."""
        request = self._run.request
        history = self._run.history
        if request is None or history.runner is None:
            raise JunctionError("the run's recipe or config cannot be read, so its secrets could not be redacted")
        if self._secrets is None:
            self._secrets = Secrets(request.settings.agents, request.settings.notify)
            request.teach(self._secrets.redactor)
        for agent in request.settings.agents:
            if agent.name not in history.agents or not any(map(_takes_a_command, agent.env.values())):
                continue
            # An agent may have put a command into the config, and a look at the run must not run that.
            if digest(request.config_text) != history.runner.config_digest:
                raise JunctionError("the config has changed since the run, so its secrets could not be redacted")
            await self._secrets.environment(agent)
        return self._secrets.redactor


def _takes_a_command(value: object) -> bool:
    return isinstance(value, Secret) and value.source == "from_command"


def _tree_of(run: WatchedRun, key: str) -> TaskRecord | None:
    for candidate in (keys.of_its_tree(key), key):
        task = run.history.tasks.get(candidate)
        if task and task.worktrees:
            return task
    return None
