"""Which credential an agent uses, here and under cron."""

import json
import re
import subprocess

import pytest

STORED = {
    "claude": (".claude/.credentials.json", {"claudeAiOauth": {"accessToken": "made-up"}}),
    "codex": (".codex/auth.json", {"tokens": {"access_token": "made-up"}}),
}


def declare(project, cli, **keys):
    project.write(f"../home/{STORED[cli][0]}", json.dumps(STORED[cli][1]))
    project.write("junction.yaml", {"agents": [{"name": "a", "cli": cli, **keys}]})


@pytest.mark.parametrize(
    ("cli", "variable"),
    [
        ("claude", "ANTHROPIC_API_KEY"),
        ("claude", "ANTHROPIC_AUTH_TOKEN"),
        ("claude", "CLAUDE_CODE_OAUTH_TOKEN"),
        ("codex", "CODEX_API_KEY"),
    ],
)
def test_a_key_that_overrides_a_sign_in_is_told(project, cli, variable):
    declare(project, cli)
    env = {variable: "made-up-value"}

    told = [project.junction("ask", "x", env=env).err, project.junction("doctor", env=env).out]

    assert all(f"uses {variable}, and not your " in text and "made-up" not in text for text in told)
    declare(project, cli, env={variable: None})
    assert " uses " not in project.junction("ask", "x", env=env).err
    assert "sign-in\n" in project.junction("doctor", env=env).out


@pytest.mark.parametrize("settings", [{"apiKeyHelper": "made-up"}, {"env": {"ANTHROPIC_API_KEY": "made-up"}}])
def test_doctor_names_a_key_in_claudes_settings(project, settings):
    declare(project, "claude")
    project.write("../home/.claude/settings.json", json.dumps(settings))

    told = project.junction("doctor").out

    assert "settings.json; it goes before your Claude sign-in" in told and "made-up" not in told


def test_doctor_says_that_codex_does_not_take_openais_variable(project):
    project.write("junction.yaml", {"agents": [{"name": "a", "cli": "codex"}]})

    assert "not OPENAI_API_KEY" in project.junction("doctor", env={"OPENAI_API_KEY": "made-up"}).out


def test_cron_and_doctor_agree_on_what_cron_will_lack(project):
    routed = {"name": "b", "run": "true", "env": {"KEY": {"from_env": "ROUTED"}}}
    project.write("junction.yaml", {"agents": [{"name": "a", "cli": "claude"}, routed]})
    env = {"CLAUDE_CODE_OAUTH_TOKEN": "made-up", "HTTP_PROXY": "http://u:made-up@proxy", "ROUTED": "made-up"}
    env |= {"CODEX_HOME": "/elsewhere", "https_proxy": "http://proxy:1"}

    schedule, findings = project.junction("cron", env=env).out, project.junction("doctor", env=env).out

    lacks = re.findall(r"^# (.*)", schedule, re.M)
    assert lacks == re.findall(r"^note: (cron .*)", findings, re.M)
    assert [lack.split()[4].strip(",;") for lack in lacks] == ["ROUTED", "HTTP_PROXY", "CLAUDE_CODE_OAUTH_TOKEN"]
    assert "CODEX_HOME=/elsewhere https_proxy=http://proxy:1 " in schedule and "made-up" not in schedule


def test_a_long_path_is_cut_to_fit_a_crontab(project):
    project.write("junction.yaml", {"agents": [{"name": "a", "run": ["true"]}]})
    path = ":".join([*(f"/opt/a-long-name/number-{n}/bin" for n in range(60)), project.env["PATH"]])

    line = project.junction("cron", env={"PATH": path}).out.split("\n")[0]

    assert len(line) < 1000
    assert subprocess.run(line.split(" ", 5)[5], shell=True, env={}).returncode == 0
