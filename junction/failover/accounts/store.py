"""The file through which all of a user's projects tell each other what they have learnt about the accounts."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import jsonschema_rs

from junction import files
from junction.errors import JunctionError
from junction.failover.accounts.record import Account

FORMAT_VERSION = 1


class NewerFile(JunctionError):
    pass


class AccountsFile:
    """All that it holds can be learnt again, so a damaged file counts as empty, and the next change replaces it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._last_content = b""
        self._last_parsed: dict[str, Account] = {}

    def read(self) -> Mapping[str, Account]:
        """By each account's id. Raises OSError or NewerFile. It needs no lock, since the file is replaced whole."""
        content = self._content()
        if content != self._last_content:
            self._last_parsed = self._parse(content)
            self._last_content = content
        return self._last_parsed

    @contextmanager
    def editing(self, account_id: str) -> Iterator[Account]:
        with files.locked(self._path):
            accounts = defaultdict(Account, self._parse(self._content()))
            yield accounts[account_id]
            stored = {}
            for own_id, account in accounts.items():
                account.forget_what_is_over(time.time())
                if account != Account():
                    stored[own_id] = account.encode()
            content = json.dumps({"version": FORMAT_VERSION, "accounts": stored}, indent=2)
            files.replace(self._path, content + "\n", sync=False)

    def _content(self) -> bytes:
        with suppress(FileNotFoundError, NotADirectoryError):
            return self._path.read_bytes()
        return b""

    def _parse(self, content: bytes) -> dict[str, Account]:
        with suppress(ValueError, RecursionError):
            data = json.loads(content)
            match data:
                case {"version": int(version)} if version > FORMAT_VERSION:
                    raise NewerFile(f"{self._path} was written by a newer junction")
            if _validator().is_valid(data):
                return {account_id: Account.decode(stored) for account_id, stored in data["accounts"].items()}
        return {}


@cache
def _validator() -> jsonschema_rs.Validator:
    schema = json.loads(Path(__file__).with_name("accounts.schema.json").read_bytes())
    return jsonschema_rs.validator_for(schema)
