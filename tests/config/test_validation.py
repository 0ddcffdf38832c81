import json
import textwrap

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from junction.config import loading
from junction.config.read import schema
from junction.config.read.problems import InvalidFile

AGENT = "agents: [{name: a, run: [cat], roles: [worker]}]\n"


def load(folder, text, name="r.yaml"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    return loading.load(path, None, folder)


def problems(folder, text):
    with pytest.raises(InvalidFile) as raised:
        load(folder, text)
    return [(problem.line, problem.column, problem.message) for problem in raised.value.problems]


@pytest.mark.parametrize(
    ("text", "place", "said"),
    [
        ("steps:\n- promt: x", (2, 3), "unknown key `promt`; did you mean `prompt`?"),
        ("steps:\n- run: [a]\n  run: [b]", (3, 3), "duplicate key `run`"),
        ("steps:\n- id: a", (2, 3), "needs one of `run`"),
        ("steps:\n- run: [a]\n  prompt: b", (3, 3), "cannot stand beside `run`"),
        ("steps:\n- run: [a]\n  agent: b", (3, 3), "no effect on a `run` step"),
        ("steps:\n- prompt: a\n  stdin: b", (3, 3), "only on a `run` step"),
        ("steps:\n- prompt:", (2, 10), "must be text, but is empty"),
        ("steps:\n- just words", (2, 3), "must be a mapping"),
        ("steps: []", (1, 8), "cannot be empty"),
        ("steps:\n- {id: a-b, run: [a]}", (2, 8), "name that templates can use"),
        ("steps:\n- {id: a, run: [a]}\n- {id: a, run: [a]}", (3, 8), "already a step `a`"),
        ("steps:\n- {run: [a], timeout: 5 weeks}", (2, 23), "not a duration"),
        ("steps:\n- {run: [a], timeout: 0}", (2, 23), "more than 0"),
        ("steps:\n- {run: [a], retries: -1}", (2, 23), "at least 0"),
        ("steps:\n- {run: [a], retries: many}", (2, 23), "whole number"),
        ("steps:\n- {run: [a], until: 'true'}", (2, 14), "`until` needs `max_rounds`"),
        ("steps:\n- run: echo {{ run.id }}", (2, 8), "list form"),
        ("steps:\n- prompt: {{ run.id }}", (2, 11), "must be in quotes"),
        ("steps:\n- prompt: {{ run.id }} now", (2, 24), "must be in quotes"),
        ("steps:\n- prompt: “hello”", (2, 11), "curly quotes"),
        ("steps:\n\t- prompt: a", (2, 1), "a tab"),
        ("steps:\n- prompt: fix: this", (2, 14), "in quotes"),
        ("steps:\n- prompt: !important", (2, 11), "YAML tag"),
        ("steps:\n- prompt: |\n    fine\n    {{ 1 +* 2 }}", (4, 5), "template syntax"),
        ("steps:\n- prompt: '{{ 1 | uper }}'", (2, 11), "did you mean `upper`?"),
        ("steps:\n- prompt: '{{ item }}'", (2, 11), "only in a step with `for_each`"),
        ("inputs: {bug: {}}\nsteps:\n- prompt: '{{ inputs.bgu }}'", (3, 11), "did you mean `bug`?"),
        ("inputs: {n: {type: integer, default: x}}\nsteps: [run: [a]]", (1, 38), "whole number"),
        ("steps:\n- prompt: '{{ steps.b.output }}'\n- {id: b, run: [a]}", (2, 11), "has not run by then"),
        ("steps:\n- {id: b, run: [a]}\n- {prompt: '{{ steps.b.output }}', needs: []}", (3, 12), "has not run by then"),
        ("steps:\n- {id: b, run: [a]}\n- prompt: '{{ steps.b.outptu }}'", (3, 11), "did you mean `output`?"),
        ("steps:\n- prompt: \"{{ steps['c'].output }}\"", (2, 11), "no step `c`"),
        ("steps:\n- {id: a, run: [a], needs: [b]}\n- {id: b, run: [a]}", (2, 28), "cycle"),
        ("steps:\n- {run: [a], needs: [c]}", (2, 22), "no step `c`"),
        (
            "steps:\n- {for_each: [1], steps: [{id: a, run: [a]}]}\n- prompt: '{{ steps.a.output }}'",
            (3, 11),
            "each item",
        ),
        ("steps:\n- prompt_file: gone.md", (2, 16), "cannot read"),
        (AGENT + "steps:\n- {prompt: x, agent: b}", (3, 22), "unknown agent `b`"),
        (AGENT + "steps:\n- {prompt: x, role: wroker}", (3, 21), "did you mean `worker`?"),
        (AGENT + "steps:\n- broadcast: {message: x, quorum: 2}", (3, 27), "no effect on a `message`"),
        ("agents:\n- {name: a, cli: cluade}", (2, 18), "did you mean `claude`?"),
        ("agents:\n- {name: a}\n- {name: a}", (3, 10), "already an agent"),
        ("agents:\n- {name: a, run: [a], access: read}", (2, 23), "only on a `cli` or an `acp` agent"),
        ("agents:\n- {name: a, run: ['{{ inputs.x }}']}", (2, 19), "not defined here"),
        ("agents:\n- {name: a, env: {K: {from_evn: X}}}", (2, 23), "did you mean `from_env`?"),
        ("agents:\n- {name: a, probes: [tcp: 'h:99999']}", (2, 27), "port"),
        ("", (1, 1), "empty"),
        ("name: a\x00", (1, 8), "U+0000"),
        ("name: " + "[" * 100, (1, 70), "nested"),
        ("- " * 100_000, (1, 129), "nested"),
        ("steps: &a [steps: *a]", (1, 8), "holds itself"),
    ],
    ids=lambda value: value[:50] if isinstance(value, str) else "",
)
def test_one_fault_gets_one_message_at_its_place(tmp_path, text, place, said):
    ((*where, message),) = problems(tmp_path, text)

    assert said in message
    assert tuple(where) == place


def test_an_alias_bomb_is_refused(tmp_path):
    levels = "".join(f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))

    ((_, _, message),) = problems(tmp_path, f"x-0: &a0 x\n{levels}steps: [{{run: [a], for_each: *a11}}]")

    assert "more than 500,000 values" in message


def test_a_bad_file_gets_every_error_and_nothing_runs(project):
    project.write("junction.yaml", "agents:\n  - {name: a, run: [cat], modle: x}\n")
    project.write("p.md", "fine\n{{ nope }}\n")
    project.write("r.yaml", "steps:\n  - run: [touch, ran]\n  - prompt_file: p.md\n    timout: 3\n    agent: b\n")

    run, checked = project.junction("run", "r.yaml"), project.junction("validate", "r.yaml", "--json")

    places = ["junction.yaml:2:27", "p.md:2:1", "r.yaml:4:5", "r.yaml:5:12"]
    assert (run.code, checked.code, (project / "ran").exists()) == (2, 2, False)
    assert [line.split(": ")[0] for line in run.err.splitlines() if line[0] != " "] == places
    assert ["{file}:{line}:{column}".format(**error) for error in checked.json["errors"]] == places
    assert "        timout: 3\n        ^" in run.err


def test_words_stay_text_where_text_is_wanted(tmp_path):
    recipe, settings = load(
        tmp_path,
        """
        inputs: {version: {type: string, default: 1.10}, share: {type: number, default: 0.50}}
        agents: [{name: no, run: [true], env: {A: on, B: 007, C: null, 1: 2}}]
        steps: [{run: [echo, no, on, 1.10, 12:30, null, 0x1F, 2027-01-02], continue_on_error: yes, for_each: [1.10, 2]}]
        """,
    )

    (step,), (agent,) = recipe.steps, settings.agents
    assert step.action.command == ("echo", "no", "on", "1.10", "12:30", "null", "0x1F", "2027-01-02")
    assert (step.continue_on_error, step.for_each) == (True, ["1.10", 2])
    assert (agent.name, agent.run, agent.env) == ("no", ("true",), {"A": "on", "B": "007", "C": None, "1": "2"})
    assert [wanted.default for wanted in recipe.inputs.values()] == ["1.10", 0.5]


CLEAN = "steps:\n  - prompt: |\n      é 🙂\n    timeout: 90\n"
DATA = {"steps": [{"prompt": "é 🙂\n", "timeout": 90}]}


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("r.yaml", b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode()),
        ("r.yaml", f"---\n{CLEAN}...\n"),
        ("r.yaml", "x-base: &b {timeout: 1m30s, prompt: no}\nsteps:\n  - <<: *b\n    prompt: |\n      é 🙂\n"),
        ("r.json", json.dumps(DATA, indent="\t")),
        ("r.json", json.dumps(DATA, separators=(",", ":"))),
    ],
)
def test_a_file_as_people_save_it_means_the_same(tmp_path, name, saved):
    assert load(tmp_path, saved, name)[0].steps == load(tmp_path, CLEAN)[0].steps


def every_property(node):
    if isinstance(node, dict):
        yield from node.get("properties", {}).items()
        for inner in node.values():
            yield from every_property(inner)


def test_the_schema_is_sound_and_describes_every_key(project):
    printed = project.junction("schema").json

    assert jsonschema_rs.meta.is_valid(printed)
    assert [key for key, about in every_property(printed) if not schema._followed(about).get("description")] == []


KEYS = st.sampled_from(sorted({key for key, _ in every_property(schema.root())}))
LEAVES = st.sampled_from(["a", "", "{{ x }}", "{{", "5m", "h:1", "claude", "json", 0, 1, -1.5, True, None, [], {}])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3))


def shaped_like(wanted, depth=0):
    """Data that follows the schema most of the way, so that the deeper checks get to see it."""
    options = [VALUES if depth > 3 else LEAVES]
    if depth <= 5 and wanted.get("properties"):
        entry = st.sampled_from(list(wanted["properties"])).flatmap(
            lambda key: st.tuples(st.just(key), shaped_like(schema.child(wanted, key), depth + 1))
        )
        options += [st.lists(entry, max_size=5).map(dict).map(dict) for _ in range(4)]
    if depth <= 5 and "items" in wanted:
        options += [
            st.lists(st.deferred(lambda: shaped_like(schema.child(wanted, 0), depth + 1)), max_size=3) for _ in "ab"
        ]
    if isinstance(wanted.get("additionalProperties"), dict) and depth <= 5:
        inner = st.deferred(lambda: shaped_like(schema.child(wanted, "?"), depth + 1))
        options.append(st.dictionaries(st.sampled_from(["a", "1", "x-"]), inner, max_size=2))
    return st.one_of(options)


@given(top=shaped_like(schema.root()), steps=shaped_like(schema.child(schema.root(), "steps"), 1))
def test_any_data_loads_or_is_refused_with_positions(tmp_path_factory, top, steps):
    data = top | {"steps": steps} if isinstance(top, dict) else top
    try:
        recipe, _ = load(tmp_path_factory.getbasetemp(), json.dumps(data).encode())
    except InvalidFile as refusal:
        assert all(problem.line == 1 and problem.column >= 1 for problem in refusal.problems)
    else:
        assert len(recipe.steps) == len(steps)
