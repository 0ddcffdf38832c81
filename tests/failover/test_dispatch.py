"""What a new kind of gate or probe must not forget."""

import json
from pathlib import Path

import pytest

from junction.config.build.settings import _identity
from junction.config.settings import Agent, Probe
from junction.failover import gates, probes

SCHEMA = json.loads((Path(__file__).parents[2] / "schemas/junction.schema.json").read_bytes())
GATE_TYPES = SCHEMA["properties"]["decision_gate"]["properties"]["type"]["enum"]
PROBE_KINDS = [choice["required"][0] for choice in SCHEMA["$defs"]["probe"]["oneOf"]]
IMPLIED_PROBE_KINDS = ["launch", "usage"]
"""No config names these. An agent without probes gets one of them."""


@pytest.mark.parametrize("gate_type", GATE_TYPES)
def test_each_type_of_gate_has_a_case(gate_type):
    assert callable(gates.holds_for(gate_type))


@pytest.mark.parametrize("kind", PROBE_KINDS + IMPLIED_PROBE_KINDS)
def test_each_kind_of_probe_has_a_case(kind):
    assert callable(probes.checker_for(kind).check)


def test_a_kind_without_a_case_is_refused():
    with pytest.raises(ValueError, match="unknown type of gate: oracle"):
        gates.holds_for("oracle")
    with pytest.raises(ValueError, match="unknown kind of probe: ping"):
        probes.checker_for("ping")


def test_a_new_field_of_probes_would_not_cost_a_watched_agent_its_rest():
    watched = Agent("a", probes=(Probe("tcp", Path("/project"), address="127.0.0.1:1"),))

    assert _identity(watched) == "b7a38b40a11ad6cc"
