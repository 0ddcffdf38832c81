"""An agent's probe stack, from its `probes` or from the short form that stands directly on the agent."""

from dataclasses import replace

from junction.config.build import values
from junction.config.read import schema
from junction.config.read.document import Field
from junction.config.settings import Probe

_KINDS: list[str] = [option["required"][0] for option in schema.root()["$defs"]["probe"]["oneOf"]]


def build_probes(agent: Field) -> tuple[Probe, ...]:
    if "command" not in agent:
        agent.refuse_keys({"expect", "command_timeout"}, "has an effect only beside `command`")
    if "probes" in agent:
        agent.refuse_keys({"tcp", "process", "command"}, "cannot stand beside `probes`; make it an item of that list")
        return _listed_probes(agent["probes"])
    return _short_form_probes(agent)


def _short_form_probes(agent: Field) -> tuple[Probe, ...]:
    stack = []
    if agent["tcp"]:
        stack.append(_probe("tcp", agent))
    # In this form any one key may match, and a stack passes when any one probe does.
    with_all_keys = _probe("process", agent)
    for key, wanted in agent["process"].entries():
        if wanted:
            one_key = {key: getattr(with_all_keys, key)}
            stack.append(Probe("process", agent.folder, **one_key))
    if agent["command"]:
        timeout = values.duration(agent["command_timeout"])
        probe = _probe("command", agent)
        stack.append(replace(probe, expect=agent.get("expect", "OK"), timeout=timeout))
    return tuple(stack)


def _listed_probes(field: Field) -> tuple[Probe, ...]:
    return tuple(_listed_probe(item) for item in field.items())


def _listed_probe(field: Field) -> Probe:
    kind = _kind_of(field)
    if kind not in ("http", "command"):
        field.refuse_keys({"expect", "forbid"}, "has an effect only on a `command` or `http` probe")
    timeout = values.duration(field["timeout"])
    probe = _probe(kind, field)
    return replace(probe, expect=field.get("expect", ""), forbid=field.get("forbid", ""), timeout=timeout)


def _kind_of(field: Field) -> str:
    for kind in _KINDS:
        if kind in field:
            return kind
    return "all"


def _probe(kind: str, field: Field) -> Probe:
    """The probe that the key `kind` of this field describes, without the options that stand beside that key."""
    target = field[kind]
    match kind:
        case "tcp":
            _check_port(target)
            return Probe(kind, field.folder, address=target.value or "")
        case "http":
            return Probe(kind, field.folder, address=target.value or "")
        case "command":
            return Probe(kind, field.folder, command=values.own_command(target))
        case "process":
            return Probe(
                kind,
                field.folder,
                name=target.get("name", ""),
                exe_contains=target.get("exe_contains", ""),
                cmdline_contains=target["cmdline_contains"].texts(),
            )
        case "all":
            return Probe(kind, field.folder, parts=_listed_probes(target))
    raise ValueError(f"unknown kind of probe: {kind}")


def _check_port(address: Field) -> None:
    if not address:
        return
    port = int(address.value.rpartition(":")[2])
    if not 1 <= port <= 65535:
        address.complain("a port is a number from 1 to 65535")
