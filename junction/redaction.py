"""The one redactor for all that leaves an agent, a probe or a command."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from junction.text import without_colours

MASK = "[redacted]"
TOKEN_PREFIX = "jct_"
"""Every secret that a hub makes starts with this, so none has to be registered here."""

SHORTEST_AMBIENT_SECRET = 12
SHORTEST_ROUTED_SECRET = 4
_SHORTEST_FIRST_LINE = SHORTEST_AMBIENT_SECRET // 2

_CREDENTIAL_NAME = re.compile(
    r"(?:^|_)(?:KEYS?|PASS|PAT|AUTH|AUTHORIZATION|CREDENTIALS?|PASSPHRASE)(?:_|$)|APIKEY|TOKEN(?:_|$)|SECRET|PASSW(?:OR)?D",
    re.IGNORECASE,
)
_SURELY_A_CREDENTIAL = re.compile(
    r"(?:API|ACCESS|PRIVATE|LICEN[CS]E|SIGNING|ENCRYPTION|MASTER|STORE)_?KEY|TOKEN|SECRET|PASS|CREDENTIAL|(?:^|_)PAT(?:_|$)"
    r"|AUTH|JWT|HMAC|SESSION|COOKIE|(?:^|_)APP_KEY",
    re.IGNORECASE,
)
_NAME_OF_A_SETTING = re.compile(
    r"(?!.*(?:secret|pass|token|_live_|_test_))[a-z]{1,15}(?:[-_.][a-z]{1,15})+", re.IGNORECASE
)
_WORD = re.compile(r"(?:[A-Za-z][a-z]*+(?:[A-Z][a-z]{2,}+)*+|[A-Z]++)?\d{0,5}")
_LONGEST_WORD = 30
# These name the place of a credential, or a key of another kind. Masking their values would spoil answers.
_HARMLESS_NAME = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|URL|URI|HOST|ENDPOINT|NAME)$|^GOOGLE_APPLICATION_CREDENTIALS$|^GIT_CONFIG_KEY_"
    r"|(?:ISSUE|TICKET|PROJECT|CACHE|OBJECT|PARTITION|SORT|PRIMARY|FOREIGN|PUBLIC)_KEY$",
    re.IGNORECASE,
)
# Each format begins with a literal, which a plain search finds far faster than one pattern of them all.
_KEY_FORMATS = {
    TOKEN_PREFIX: r"[\w-]{32,}",
    "junction://": r"[^@/\s]++(?=@)",
    "sk-": r"(?:ant-[\w-]{16,}|(?:proj|or|svcacct|admin)-(?=[\w-]*?[A-Za-z0-9]{16})[\w-]{16,}|[A-Za-z0-9]{20,})",
    "AIza": r"[\w-]{35}",
    "ya29.": r"[\w-]{20,}",
    "gsk_": r"[A-Za-z0-9]{20,}",
    "xai-": r"[A-Za-z0-9]{20,}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "github_pat_": r"\w{20,}",
    "AKIA": r"[A-Z0-9]{16}\b(?<!EXAMPLE)",
    **{f"gh{kind}_": r"[A-Za-z0-9]{30,}" for kind in "pousr"},
}
_JSON_TOKEN = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[-\w.+]+'


class Redactor:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._secrets: list[str] = []
        self._clean: dict[int, Any] = {}
        """By their `id`, the lasting values that hold none of the secrets that are known so far."""
        for name, value in environment.items():
            self.learn_variable(name, value)

    def learn_variable(self, name: str, value: str, *, in_a_recipe: bool = False) -> None:
        """Learn the value if it and its name look like a credential's."""
        if len(value) < SHORTEST_AMBIENT_SECRET:
            return
        if not _CREDENTIAL_NAME.search(name) or _HARMLESS_NAME.search(name):
            return
        if _is_a_path(value, may_be_missing="PASS" not in name.upper()):
            return
        # A "key" is often the name of a setting. In the environment, words with hyphens may also be a passphrase.
        may_be_a_passphrase = "-" in value and not in_a_recipe
        if _SURELY_A_CREDENTIAL.search(name) or may_be_a_passphrase or not _NAME_OF_A_SETTING.fullmatch(value):
            self.learn(value)

    def learn(self, secret: str) -> None:
        """Mask this secret from now on, also as JSON would spell it."""
        secret = secret.strip()
        if "\n" in secret:
            self._learn_lines(secret)
        if len(secret) >= SHORTEST_ROUTED_SECRET and secret not in self._secrets:
            in_ascii_json = json.dumps(secret)[1:-1]
            in_unicode_json = json.dumps(secret, ensure_ascii=False)[1:-1]
            spellings = {secret, in_ascii_json, in_unicode_json}
            # The longest goes first, in case one secret holds another.
            self._secrets = sorted({*self._secrets, *spellings}, key=len, reverse=True)
            self._clean.clear()

    def _learn_lines(self, secret: str) -> None:
        """A password manager's entry has the password on one of its lines."""
        first_line, *other_lines = secret.splitlines()
        if len(first_line.strip()) >= _SHORTEST_FIRST_LINE:
            self.learn(first_line)
        for line in other_lines:
            if len(line.strip()) >= SHORTEST_AMBIENT_SECRET:
                self.learn(line)

    def text(self, text: str) -> str:
        """Mask every secret in the text. Text that is JSON stays valid JSON."""
        masked = self._mask(text)
        if masked == text or not _is_json(text):
            return masked
        return re.sub(_JSON_TOKEN, self._mask_json_token, text)

    def data(self, value: Any) -> Any:
        """Redact every string in a JSON value, other than its keys."""
        if id(value) in self._clean:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {key: self.data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        return value

    def lasting_data(self, value: Any) -> Any:
        """For a value that is kept and never changed. If it holds no secret, it is not copied or searched again."""
        redacted = self.data(value)
        if redacted != value:
            return redacted
        self._clean[id(value)] = value
        return value

    def _mask(self, text: str) -> str:
        """A text loses its colours if they hide a secret, as they do within it or right before it."""
        text = self._mask_as_written(text)
        if "\x1b" not in text:
            return text
        colourless = without_colours(text)
        masked = self._mask_as_written(colourless)
        return text if masked == colourless else masked

    def _mask_as_written(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        for prefix, rest in _KEY_FORMATS.items():
            if prefix in text:
                # "task-..." holds "sk-", so a key starts a word, or follows an escape such as \n.
                start = re.escape(prefix)
                pattern = rf"{start}(?:(?<![A-Za-z0-9]{start})|(?<=\\[nrt]{start})){rest}"
                text = re.sub(pattern, MASK, text, flags=re.ASCII)
        return text

    def _mask_json_token(self, found: re.Match[str]) -> str:
        token = found[0]
        value = token
        if token.startswith('"'):
            value = json.loads(token)
        masked = self._mask(value)
        if masked == value:
            return token
        return json.dumps(masked, ensure_ascii=False)


def _is_a_path(value: str, *, may_be_missing: bool) -> bool:
    """An encoded secret can start with a slash too, but is not made of words."""
    starts_as_one = re.match(r"(?:~|\.\.?)?/|[A-Za-z]:\\", value)
    if may_be_missing and starts_as_one and _is_words(value):
        return True
    return os.sep in value and os.path.lexists(value)


def _is_words(value: str) -> bool:
    parts = re.split(r"[-_./\\~:]", value)
    return all(len(part) <= _LONGEST_WORD and _WORD.fullmatch(part) for part in parts)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
