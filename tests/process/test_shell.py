import random
import subprocess

import pytest

from junction.shell import strict


def outcome(*command):
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=60)
    return done.returncode, done.stdout.split()


@pytest.mark.parametrize(
    ("script", "code", "printed"),
    [
        ("echo a\nfalse\necho b", 1, "a"),
        ("(echo a; exit 3) | tail -1\necho b", 3, "a"),
        ("x=$(false; echo a); echo b", 1, ""),
        ("false | cat || echo handled; echo on", 0, "handled on"),
        ("false | cat && echo no", 1, ""),
        ("yes | head -1", 0, "y"),
        ("yes | cat | head -1 && echo on", 0, "y on"),
        ("if yes | grep -q y; then echo found; fi", 0, "found"),
        ('x="$(yes | head -1)"; echo "$x" `yes n | head -1`', 0, "y n"),
        ("while :; do echo é; done | head -1", 0, "é"),
        ("cd / && yes 2>&1 | head -1; pwd", 0, "y /"),
        ("! yes | grep -q y", 1, ""),
        ("f() { yes |\n  # a comment\n  head -1; }; f", 0, "y"),
        ("yes | (head -1; exit 4)", 4, "y"),
        ("echo a | sh -c 'kill -PIPE $$'", 141, ""),
        ("sh -c 'kill -TERM $$' | cat", 143, ""),
        ("cat <<E | tr a b\na | a\nE\nfalse | cat; echo no", 1, "b | b"),
        ("case a in a | b) echo 'x | y';; esac", 0, "x | y"),
        ("(exit 7) || echo $? | cat", 0, "7"),
        ("sleep 9 & jobs -p | wc -l; kill $!", 0, "1"),
        ("set +e; false; echo on", 0, "on"),
        ("echo PASS | sort | uniq\necho FAIL 2>&1 | grep PASS", 1, "PASS"),
        ("echo a | sort | cat\ncd /\nyes 2>&1 | head -1\npwd", 0, "a y /"),
        ("echo a | sort | cat # why\n\nfalse\necho b 2>&1 | cat", 1, "a"),
        ("cat <<E | cat\nif\n  \\$(a | b)\nE", 0, "if $(a | b)"),
        ("cat <<'E' | cat\na | b\n  E\nc | d\nE", 0, "a | b E c | d"),
        ("echo x 2>&1 | cat | cat # why\ncat <<-E | cat\nq | r\n\tE", 0, "x q | r"),
        ("echo x 2>&1 | cat | cat # why\necho a \\\n b | cat\necho c 2>&1 | cat", 0, "x a b c"),
        ("cat <<E | head -1\n$(seq 99999)\nE", 0, "1"),
        ("f() { yes | head -1; }; export -f f; bash -c 'f 2>&1'", 0, "y"),
    ],
)
def test_it_stops_at_the_first_failure_and_forgives_only_sigpipe(script, code, printed):
    assert outcome("bash", "-c", strict(script)) == (code, printed.split())


def random_script(chance, depth=2):
    """No command in it leaves its input unread while another still writes."""
    if depth == 0:
        return chance.choice(["true", "false", "echo $v", "v=1", "cd /", "pwd", "echo $?", "echo '|' 2>&1", "! true"])
    one, other = (random_script(chance, chance.randrange(depth)) for _ in range(2))
    reader = chance.choice(["cat", "tr / x 2>&1", "(cat; false)", "cat | cat", "cat > /dev/null"])
    forms = ["{0} && {1}", "{0} || {1}", "{0}; {1}", "{0}\n{1}", "({0}); {1}", "if {0}; then {1}; fi", "echo $({0})"]
    forms += ["{0} | cat | {2}\n{1}\necho $v 2>&1 | {2}"]
    forms += ["{0} | {2}", "{0} 2>&1 | {2}", "{{ {0}; }} |& {2}", "{0} && {1} 2>&1 | {2}; echo $v; pwd"] * 2
    return chance.choice(forms).format(one, other, reader).replace("fi 2>&1", "fi")


def test_without_sigpipe_it_is_what_bash_does_with_its_own_options():
    chance = random.Random(1)
    for script in (random_script(chance, 3) for _ in range(300)):
        plain = outcome("bash", "-e", "-o", "pipefail", "-O", "inherit_errexit", "-c", script)

        assert outcome("bash", "-c", strict(script)) == plain, script


def test_run_and_verify_are_strict_and_an_agents_own_string_is_not(project):
    agents = [{"name": "a", "run": "false | cat; false; echo answered"}]
    checked = {"id": "checked", "prompt": "x", "verify": "false | cat", "retries": 0, "continue_on_error": True}

    run = project.run({"id": "plain", "prompt": "x"}, checked, {"run": "false\ntouch on"}, agents=agents)

    assert (run.code, run.step("plain")["output"], run.attempts("checked")) == (1, "answered", [("a", "verify_failed")])
    assert not (project / "on").exists()


def test_without_bash_a_failure_still_counts(project):
    folder = project.write("../home/bin/none", "").parent
    for name in ("sh", "cat"):
        (folder / name).symlink_to(f"{project.env['PATH']}/{name}")

    codes = [
        project.run({"run": script}, env={"PATH": str(folder)}).code for script in ("true", "false; :", "false | cat")
    ]

    assert codes == [0, 1, 1]
