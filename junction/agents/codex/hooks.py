"""Giving Codex a hook that it trusts."""

import hashlib
import json
import re


def trusted_hash(event_name: str, hook: dict[str, object], matcher: str | None = None) -> str:
    """Codex runs a hook only if it is given this hash of its definition, defaults included."""
    definition = {"event_name": event_name, "hooks": [{"timeout": 600, "async": False} | hook]}
    if matcher:
        definition["matcher"] = matcher
    canonical = json.dumps(definition, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(canonical.encode()).hexdigest()}"


def hook_arguments(event: str, command: str, **settings: int) -> list[str]:
    """For one launch. They trust no other hook."""
    event_name = re.sub(r"\B(?=[A-Z])", "_", event).lower()
    given: dict[str, object] = {"type": "command", "command": command, **settings}
    digest = trusted_hash(event_name, given)
    fields = ",".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in given.items())
    hooks = f"hooks.{event}=[{{hooks=[{{{fields}}}]}}]"
    trust = f'hooks.state={{"/<session-flags>/config.toml:{event_name}:0:0"={{trusted_hash="{digest}"}}}}'
    return ["-c", hooks, "-c", trust]
