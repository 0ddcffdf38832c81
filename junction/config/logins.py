"""The separate logins of a CLI: where each is kept, and the variables that lead the CLI there."""

from pathlib import Path
from typing import NamedTuple

from junction import files


class Way(NamedTuple):
    """How one CLI signs in."""

    command: tuple[str, ...]
    folder_variable: str
    rivals: tuple[str, ...]
    """The variables whose credential it would use in place of the folder's, without a word."""


WAYS = {
    "claude": Way(
        command=("claude", "auth", "login"),
        folder_variable="CLAUDE_CONFIG_DIR",
        rivals=(
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "ANTHROPIC_PROFILE",
            "CLAUDE_CODE_OAUTH_TOKEN",
            "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
            "CLAUDE_CODE_USE_ANTHROPIC_AWS",
            "CLAUDE_CODE_USE_BEDROCK",
            "CLAUDE_CODE_USE_FOUNDRY",
            "CLAUDE_CODE_USE_MANTLE",
            "CLAUDE_CODE_USE_VERTEX",
            "CLAUDE_SECURESTORAGE_CONFIG_DIR",
        ),
    ),
    "codex": Way(
        command=("codex", "login"),
        folder_variable="CODEX_HOME",
        rivals=("CODEX_API_KEY", "CODEX_ACCESS_TOKEN"),
    ),
    "gemini": Way(
        command=("gemini",),
        folder_variable="GEMINI_CLI_HOME",
        rivals=(
            "GEMINI_API_KEY",
            "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE",
            "GOOGLE_API_KEY",
            "GOOGLE_APPLICATION_CREDENTIALS",
            "GOOGLE_CLOUD_ACCESS_TOKEN",
            "GOOGLE_GENAI_USE_VERTEXAI",
        ),
    ),
    "opencode": Way(
        command=("opencode", "auth", "login"),
        folder_variable="XDG_DATA_HOME",
        rivals=(
            "OPENCODE_AUTH_CONTENT",
            "OPENCODE_API_KEY",
            "ANTHROPIC_API_KEY",
            "OPENAI_API_KEY",
            "OPENROUTER_API_KEY",
        ),
    ),
    "copilot": Way(
        command=("copilot", "login"),
        folder_variable="COPILOT_HOME",
        rivals=("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL"),
    ),
}


def folder_of(cli: str, login: str) -> Path:
    return files.user_state_folder() / "logins" / cli / login


def variables_of(cli: str, login: str) -> dict[str, str | None]:
    """For an agent's `env`. None withholds a variable."""
    way = WAYS[cli]
    return {**dict.fromkeys(way.rivals), way.folder_variable: str(folder_of(cli, login))}
