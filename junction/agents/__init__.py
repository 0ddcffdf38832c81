"""How each kind of agent takes a task. A kind's module has one function, `work`, of the type `protocol.Work`."""

from importlib import import_module

from junction.agents.driver import Work

REPORT_COST = ("claude", "opencode")
"""The kinds that say what a task has cost."""
NONE_INSTALLED = """\
No agent is declared, and no agent CLI is on PATH. Install one, and sign in to it:
  npm install -g @anthropic-ai/claude-code
  npm install -g @openai/codex
  npm install -g @google/gemini-cli
  npm install -g opencode-ai
Or see junction at work with none of them, and no key: junction run tour"""


def driver_for(kind: str) -> Work:
    work: Work = import_module(f"{__name__}.{kind}").work
    return work
