"""The user's accounts, as one config sees them. Trouble with their file never stops a run: it then keeps to itself."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from junction import files
from junction.agents.quota import Quota
from junction.agents.secrets import Secrets
from junction.config.settings import Agent, Settings
from junction.failover.accounts.record import SHARED_KINDS, Account
from junction.failover.accounts.store import AccountsFile, NewerFile
from junction.failover.policy import Rest

if TYPE_CHECKING:
    from junction.failover.accounts.ids import AccountIds


class Accounts:
    def __init__(self, settings: Settings, secrets: Secrets, warn: Callable[[str], None]) -> None:
        self._settings = settings
        self._secrets = secrets
        self._warn = warn
        self._is_in_memory = settings.state_file is None
        self._in_memory: dict[str, Account] = defaultdict(Account)

    def of(self, agent: Agent) -> Account:
        """The caller must not change it."""
        if not agent.has_an_account:
            return Account()
        with self._or_in_memory():
            known = self._all()
            if known:  # Most often it is empty, and the look at a sign-in is spared.
                return known.get(self._id(agent) or "", Account())
        return Account()

    def shares(self, agent: Agent, rest: Rest) -> bool:
        """Whether the rest is the account's. A declared probe may check anything, so what it finds is not."""
        is_evident = rest.source == "task" or (rest.source == "probe" and not agent.probes)
        return rest.kind in SHARED_KINDS and is_evident and self.keeps_the_rests_of(agent)

    def keeps_the_rests_of(self, agent: Agent) -> bool:
        if not (self._settings.shares_rests and agent.has_an_account):
            return False
        return not self._is_in_memory and self._secrets.known_secrets(agent) is not None

    def add_rest(self, agent: Agent, rest: Rest) -> None:
        self._change(agent, lambda account: account.add_rest(agent, rest))

    def end_rests(self, agent: Agent, is_over: Callable[[Rest], bool]) -> None:
        def end(account: Account) -> None:
            account.rests = [
                shared for shared in account.rests if not (shared.holds_for(agent) and is_over(shared.rest))
            ]

        if self.of(agent).last_rest(agent):
            self._change(agent, end)

    def add_quota(self, agent: Agent, quota: Quota) -> None:
        self._change(agent, lambda account: account.add_quota(quota))

    def forget_quota(self, agent: Agent) -> None:
        def forget(account: Account) -> None:
            account.quota = None

        if self.of(agent).quota:
            self._change(agent, forget)

    def held_back(self, agent: Agent) -> Rest | None:
        return self.of(agent).held_back(agent, time.time())

    async def take_a_place(self, agent: Agent, on_waiting: Callable[[], None]) -> ExitStack:
        """Under the agent's `max_parallel`, among all runs."""
        if not (agent.max_parallel and agent.has_an_account) or self._settings.is_a_drill:
            return ExitStack()
        from junction.failover.accounts.places import take_a_place

        try:
            account_id = self._lasting_ids.of(agent)
            if account_id:
                return await take_a_place(self._folder / "places" / account_id, agent.max_parallel, on_waiting)
        except OSError as error:
            self._warn(f"the `max_parallel` of {agent.name} holds only in this run: {error}")
        return ExitStack()

    @cached_property
    def _folder(self) -> Path:
        return files.user_state_folder() / "accounts"

    @cached_property
    def _file(self) -> AccountsFile:
        return AccountsFile(self._folder / "accounts.json")

    @cached_property
    def _lasting_ids(self) -> "AccountIds":
        return self._ids_with(self._folder / "key")

    @cached_property
    def _passing_ids(self) -> "AccountIds":
        return self._ids_with(None)

    def _ids_with(self, key_file: Path | None) -> "AccountIds":
        from junction.failover.accounts.ids import AccountIds

        return AccountIds(self._settings, self._secrets, key_file)

    def _id(self, agent: Agent) -> str | None:
        if self._is_in_memory:
            return self._passing_ids.of(agent)
        if self._settings.shares_rests:
            return self._lasting_ids.of(agent)
        return self._lasting_ids.of(agent, within=self._settings.state_file)

    def _all(self) -> Mapping[str, Account]:
        if self._is_in_memory:
            return self._in_memory
        return self._file.read()

    def _change(self, agent: Agent, change: Callable[[Account], None]) -> None:
        if not self._is_in_memory:
            with self._or_in_memory():
                account_id = self._id(agent)
                if account_id:
                    with self._file.editing(account_id) as account:
                        change(account)
        if self._is_in_memory:
            change(self._in_memory[self._id(agent) or ""])

    @contextmanager
    def _or_in_memory(self) -> Iterator[None]:
        try:
            yield
        except (OSError, NewerFile) as error:
            self._is_in_memory = True
            self._warn(f"what is learnt about your accounts is not shared with other projects: {error}")
