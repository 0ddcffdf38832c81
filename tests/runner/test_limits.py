"""Past a stated limit comes a clear refusal. Each is tried under a cap on memory and on processor time."""

import resource
import sys

import pytest

from tests.project import need

CAP_BYTES, CAP_SECONDS = 2**30, 20


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CAP_SECONDS, CAP_SECONDS))


def run(project, recipe):
    need(sys.platform == "linux", "Linux, which enforces the cap on memory")
    project.write("recipe.yaml", recipe)
    return project.junction("run", "recipe.yaml", "--json", preexec_fn=capped)


def doubling(start, expression):
    loop = f"{{% for _ in range(99) %}}{{% set n.x = {expression} %}}{{% endfor %}}"
    return f"{{% set n = namespace(x={start}) %}}{loop}"


def nested_loops(body):
    return f"{{% for a in range(99999) %}}{{% for b in range(99999) %}}{body}{{% endfor %}}{{% endfor %}}"


def aliases(template):
    return "x-0: &a0 {a: b}\n" + "".join(f"x-{n}: &a{n} {template.replace('@', f'*a{n - 1}')}\n" for n in range(1, 100))


FILES = {
    "size": ("#" * 9 * 2**20, "limit of 8 MiB"),
    "nesting": ("steps: " + "[" * 10**6, "more than 64 deep"),
    "aliases": (aliases("[@, @, @]") + "steps: [{run: [a], for_each: *a30}]", "more than 500,000 values"),
    "merges": (aliases("{<<: [@, @, @]}") + "steps: [*a99]", "more than 64 deep"),
    "a long text many times": (
        f"x-0: &a '{'{{ 1 }}' * 10**4}'\nsteps: [{{run: [{'*a, ' * 10**5}]}}]",
        "more than 32 MiB of text",
    ),
    "a template's nesting": (f"steps: [{{prompt: '{{{{ {'(' * 10**4} }}}}'}}]", "nested too deeply"),
    "a chain in a template": (f"steps: [{{prompt: '{{{{ inputs{'.a' * 10**4} }}}}'}}]", "nested too deeply"),
}
TEMPLATES = {
    "loops": (nested_loops(""), "1,000,000 rounds"),
    "fixed text": (nested_loops("x" * 1000), "134,217,728 characters"),
    "text that is kept": (f"{{% set x %}}{nested_loops('{{ a | center(9999) }}')}{{% endset %}}", "characters"),
    "recursion": ("{% macro m(n) %}{{ n and m(n - 1) ~ m(n - 1) }}{% endmacro %}{{ m(50) }}", "rounds"),
    "repeating": ("{{ 'x' * 10**12 }}", "characters"),
    "repeating a list": ("{{ 10**12 * [1] }}", "characters"),
    "a power": ("{{ 9 ** (9 ** 99) }}", "10,000 bits"),
    "squaring": (doubling(9, "n.x * n.x"), "10,000 bits"),
    "joining": (doubling("'x'", "n.x ~ n.x"), "characters"),
    "adding": (doubling("[1]", "n.x + n.x"), "1,000,000 items"),
    "replacing": (doubling("'x' * 99", "n.x | replace('x' * 99, 'x' * 198)"), "characters"),
    "a filter's width": ("{{ 'x' | indent(10**12) }}", "a width"),
    "a method's width": ("{{ 'x'.ljust(10**12) }}", "a width"),
    "a range": ("{{ range(10**12) | list }}", "100000"),
}


@pytest.mark.parametrize("case", FILES)
def test_a_file(project, case):
    refused = run(project, FILES[case][0])

    assert refused.code == 2 and FILES[case][1] in refused.json["error"]


@pytest.mark.parametrize("case", TEMPLATES)
def test_a_template(project, case):
    refused = run(project, {"steps": [{"run": ["true"], "stdin": TEMPLATES[case][0]}]})

    assert refused.code == 1 and TEMPLATES[case][1] in refused.json["error"]


@pytest.mark.parametrize("step", [{"run": ["yes"]}, {"prompt": "x", "retries": 0}])
def test_endless_output(project, step):
    refused = run(project, {"agents": [{"name": "a", "run": ["yes"]}], "steps": [step]})

    assert refused.code == 1 and "limit of 64 MiB" in refused.json["error"]


def test_what_users_bring_is_within_the_limits(project):
    table = "{% for n in range(100000) %}{% if n < 0 %}" + "x" * 5000 + "{% endif %}{{ n ~ ':' }}{% endfor %}"
    steps = [
        {"id": "big", "run": "yes 123456789 | head -c 30000000"},
        {"run": ["grep", "-c", "99999:$"], "stdin": "{{ steps.big.output | upper }}" + table},
    ]

    assert run(project, {"steps": steps}).output == "1"
