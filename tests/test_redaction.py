import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from junction.redaction import MASK, Redactor

SECRET = "s3cret-made-up-value"


@pytest.mark.parametrize(
    "key", ["sk-ant-api03-" + "a1" * 20, "sk-" + "A1" * 24, "AIza" + "b" * 35, "ghp_" + "c" * 36, "jct_" + "d" * 43]
)
def test_key_formats_are_masked(key):
    assert Redactor({}).text(f"key={key}, then\\n{key}") == f"key={MASK}, then\\n{MASK}"


def test_ordinary_text_and_variables_are_left_alone():
    environment = {"GIT_AUTHOR_NAME": "A long name here", "SSH_AUTH_SOCK": "/run/agent.sock", "API_KEY": "short"}
    text = "A long name here /run/agent.sock short task-management-and-scheduling-system sk-learn-is-a-library-name"

    assert Redactor(environment).text(text) == text


values = st.recursive(
    st.integers() | st.text() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


@given(secret=st.text('n1"\\,:é]', min_size=4) | st.integers(1000).map(str), around=st.text('\n\\"x'), other=values)
def test_json_stays_json_and_loses_the_secret(secret, around, other):
    redactor = Redactor({})
    redactor.learn(secret)
    number = int(secret) if secret.isdigit() else 0

    holder, _, _ = json.loads(redactor.text(json.dumps([around + secret + around, number, other])))

    assert secret not in holder.replace(MASK, " ")


@pytest.mark.parametrize(
    "source", [{"from_env": "TEAM_VALUE"}, {"from_file": "key.txt"}, {"from_command": ["cat", "key.txt"]}]
)
def test_a_secret_reaches_its_agent_and_nowhere_else(project, source):
    project.write("key.txt", SECRET + "\n")
    leaky = f"""
        assert env["KEY"] == {SECRET[:5]!r} + {SECRET[5:]!r} and "DROPPED" not in env
        note(env["KEY"]); print(env["KEY"], env["JUNCTION_TOKEN"], env["MY_API_TOKEN"], flush=True)
        sys.exit("invalid api key " + env["KEY"])
    """
    agents = [
        project.agent("a", leaky, env={"KEY": source, "DROPPED": None}),
        project.agent("b", "print(prompt, 'KEY' in env, 'TEAM_VALUE' in env)"),
    ]
    env = {"DROPPED": "x", "MY_API_TOKEN": "ambient-made-up-token"} | (
        {"TEAM_VALUE": SECRET} if "from_env" in source else {}
    )

    run = project.run({"id": "a", "prompt": "x"}, {"run": ["cat", "key.txt"]}, agents=agents, env=env)

    assert run.output == MASK
    assert run.attempts("a") == [("a", "auth"), ("b", "ok")]
    assert run.step("a")["output"].endswith("False False")
    for hidden in (SECRET, "ambient-made-up-token", "jct_"):
        assert hidden not in run.out + run.err
        assert hidden.encode() not in project.kept_bytes()


@pytest.mark.parametrize("dummy_key", ["local", "error", "write"])
def test_a_dummy_key_that_is_an_ordinary_word_confuses_nothing(project, dummy_key):
    agents = [{"name": "local", "run": ["true"], "env": {"KEY": {"from_env": "K"}}}, {"name": "other", "run": ["true"]}]

    steps = {"id": "write", "prompt": "x"}, {"id": "review", "prompt": "x", "unlike": "write"}
    run = project.run(*steps, agents=agents, env={"K": dummy_key})

    assert (run.step("write")["agent"], run.step("review")["agent"]) == ("local", "other")


def test_a_secret_is_redacted_before_mail_is_cut_short(project):
    body = "hub.call('send_message', target_alias=env['JUNCTION_ALIAS'], message='x' * 1985 + env['MY_KEY'] + 'y' * 99)"
    agents = [project.agent("a", body + "; sys.exit(1)"), {"name": "b", "run": ["cat"]}]

    assert SECRET[:8] not in project.run({"prompt": "x"}, agents=agents, env={"MY_KEY": SECRET}).output


def test_what_only_resembles_a_secret_reaches_the_next_step_as_it_is(project):
    text = "max_connections font-family-sans /home/u/.ssh/id_ed25519 sk-admin-dashboard-container AKIAIOSFODNN7EXAMPLE"
    inputs = {"new_key": {"default": "max_connections"}, "old_key": {"default": "font-family-sans"}}
    steps = {"id": "a", "prompt": text}, {"run": ["cat"], "stdin": "{{ steps.a.output }}"}

    run = project.run(*steps, inputs=inputs, agents=[{"name": "a", "run": ["cat"]}], env={"SSH_KEY": text.split()[2]})

    assert (run.output, run.json["remarks"]) == (text, [])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("API_KEY", "plain_words_only"),
        ("DB_PASS", "correct.horse.battery"),
        ("DB_PASSWORD", "/Summer/Rain2024"),
        ("DB_AUTH", "admin:Summer2024"),
        ("JWT_KEY", "plain_words_only"),
        ("SHOP_KEY", "qzjxkvbwpmfhdgtrlnsycaeu"),
        ("SHOP_KEY", "my_super_secret_one"),
        ("SHOP_KEY", "key_abcdefabcdef12"),
        ("KEY", "/wJalrXUtn9FEMI/K7MDENG/bPxRfiCY"),
    ],
)
def test_a_secret_that_resembles_something_else_is_one(name, value):
    assert Redactor({name: value}).text(value) == MASK


@pytest.mark.parametrize("resumed", [False, True])
def test_a_step_gets_the_same_with_or_without_a_resume_and_each_change_is_told(project, resumed):
    project.write("key.txt", SECRET)
    agents = [{"name": "a", "run": 'echo "$KEY"', "env": {"KEY": {"from_command": ["cat", "key.txt"]}}}]
    steps = [
        {"id": "made", "run": "echo 0123456789abcdef"},
        {"id": "answer", "prompt": "x"},
        {
            "id": "items",
            "for_each": ["{{ steps.made.output }}"],
            "run": "true",
            "env": {"TOKEN": "{{ steps.made.output }}"},
        },
        {"approve": "Go?", "if": str(resumed).lower()},
        {"id": "later", "run": "cat key.txt; echo ' 0123456789abcdef'"},
        {
            "run": "cat > got",
            "stdin": "{{ steps.answer.output }} {{ steps['items'].results[0].item }} {{ steps.later.output }}",
        },
    ]
    project.run(*steps, agents=agents)
    if resumed:
        project.junction("approve")

    assert (project / "got").read_text().split() == [MASK] * 4
    assert [remark.split(":")[0] for remark in project.junction("show", "--json").json["remarks"]] == [
        "answer",
        "items",
        "later",
    ]
