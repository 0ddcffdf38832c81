"""What makes a CLI's account another one."""

import pytest

from junction.agents.accounts import identity


@pytest.fixture
def account(tmp_path):
    return lambda cli, *args, **env: identity(cli, {"HOME": str(tmp_path / "home"), **env}, args, tmp_path, "salt")


@pytest.mark.parametrize(
    ("cli", "name"),
    [
        ("claude", "AWS_ACCESS_KEY_ID"),
        ("claude", "AWS_BEARER_TOKEN_BEDROCK"),
        ("claude", "ANTHROPIC_FOUNDRY_API_KEY"),
        ("claude", "ANTHROPIC_VERTEX_PROJECT_ID"),
        ("claude", "GOOGLE_APPLICATION_CREDENTIALS"),
        ("codex", "OPENAI_API_KEY"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL"),
        ("opencode", "OPENCODE_CONFIG_CONTENT"),
        ("opencode", "GITHUB_TOKEN"),
    ],
)
def test_a_variable_with_a_key_counts_and_others_do_not(account, cli, name):
    assert account(cli, **{name: "a"}) == account(cli, **{name: "a"}, TERM="dumb") != account(cli, **{name: "b"})


def test_arguments_count_and_so_do_the_variables_that_they_name(account):
    assert account("claude", "--settings", '{"env": "a"}') != account("claude", "--settings", '{"env": "b"}')
    assert account("codex", '-c=env_key="MINE"', MINE="a") != account("codex", '-c=env_key="MINE"', MINE="b")


@pytest.mark.parametrize(
    ("path", "args", "env"),
    [
        ("s.json", ["--settings", "s.json"], {}),
        ("s.json", ["--settings=s.json", "x" * 5000, "\0"], {}),
        ("s.json", [], {"GOOGLE_APPLICATION_CREDENTIALS": "s.json"}),
        (".claude/settings.local.json", [], {}),
    ],
)
def test_a_file_of_settings_counts(account, tmp_path, path, args, env):
    (tmp_path / ".claude").mkdir()
    (tmp_path / path).write_text('{"env": {"ANTHROPIC_AUTH_TOKEN": "one"}}')
    before = account("claude", *args, **env)
    (tmp_path / path).write_text('{"env": {"ANTHROPIC_AUTH_TOKEN": "two"}}')

    assert account("claude", *args, **env) != before
