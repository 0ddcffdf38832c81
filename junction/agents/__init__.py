"""How each kind of agent takes a task. A driver reports raw errors, and it is for `failover` to classify them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from junction.agents.driver import Driver

NONE_INSTALLED = """\
No agent is declared, and no agent CLI is on PATH. Install one, and sign in to it:
  npm install -g @anthropic-ai/claude-code
  npm install -g @openai/codex
  npm install -g @google/gemini-cli
  npm install -g opencode-ai
  npm install -g @github/copilot
Or see junction at work with none of them, and no key: junction run tour"""


def driver_for(kind: str | None) -> "type[Driver]":
    """By an agent's `kind`. Each driver is imported when it is first needed."""
    match kind:
        case "claude":
            from junction.agents.claude import Claude

            return Claude
        case "codex":
            from junction.agents.codex import Codex

            return Codex
        case "gemini":
            from junction.agents.gemini import Gemini

            return Gemini
        case "opencode":
            from junction.agents.opencode import OpenCode

            return OpenCode
        case "copilot":
            from junction.agents.copilot import Copilot

            return Copilot
        case "acp":
            from junction.agents.acp import Acp

            return Acp
        case "program":
            from junction.agents.program import Program

            return Program
        case "peer":
            from junction.agents.peers import Peers

            return Peers
    raise LookupError(f"there is no driver for {kind}")
