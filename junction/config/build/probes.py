"""An agent's probe stack, from its `probes` or from the short form that stands directly on the agent."""

from dataclasses import replace

from junction.config.build import values
from junction.config.read.document import Field
from junction.config.settings import Probe

_KINDS = ("tcp", "http", "process", "command", "all")


def build_probes(agent: Field) -> tuple[Probe, ...]:
    if "command" not in agent:
        agent.refuse_keys({"expect", "command_timeout"}, "has an effect only beside `command`")
    if "probes" in agent:
        agent.refuse_keys({"tcp", "process", "command"}, "cannot stand beside `probes`; make it an item of that list")
        return tuple(map(_listed, agent["probes"].items()))
    stack = [_probe("tcp", agent)] if agent["tcp"] else []
    # In this form any one key may match, and a stack passes when any one probe does.
    whole = _probe("process", agent)
    stack += [
        Probe("process", agent.folder, **{key: getattr(whole, key)})
        for key, wanted in agent["process"].entries()
        if wanted
    ]
    if agent["command"]:
        timeout = values.duration(agent["command_timeout"])
        stack.append(replace(_probe("command", agent), expect=agent.get("expect", "OK"), timeout=timeout))
    return tuple(stack)


def _listed(field: Field) -> Probe:
    kind = next((kind for kind in _KINDS if kind in field), "all")
    if kind not in ("http", "command"):
        field.refuse_keys({"expect", "forbid"}, "has an effect only on a `command` or `http` probe")
    timeout = values.duration(field["timeout"])
    return replace(_probe(kind, field), expect=field.get("expect", ""), forbid=field.get("forbid", ""), timeout=timeout)


def _probe(kind: str, field: Field) -> Probe:
    probe, value = Probe(kind, field.folder), field[kind]
    match kind:
        case "tcp" | "http":
            if kind == "tcp" and value and not 0 < int(value.value.rpartition(":")[2]) < 2**16:
                value.complain("a port is a number from 1 to 65535")
            return replace(probe, address=value.value or "")
        case "command":
            return replace(probe, command=values.own_command(value))
        case "process":
            name, exe, pieces = value.get("name", ""), value.get("exe_contains", ""), value["cmdline_contains"].texts()
            return replace(probe, name=name, exe_contains=exe, cmdline_contains=pieces)
    return replace(probe, parts=tuple(map(_listed, value.items())))
