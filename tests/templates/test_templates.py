import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from junction import durations, templates
from junction.templates.sandbox import Meter, Sandbox, meter


@given(st.text() | st.sampled_from(["{{ 1 }}", "{% if", "\r\n"]))
def test_a_value_is_never_rendered_again(value):
    assert templates.render("<{{ x }}>\n", {"x": value}) == f"<{value}>\n"
    assert templates.resolve(["{{ x }}"], {"x": value}) == [value]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ none }}", ""),
        ("{% autoescape true %}<b>{{ x.items[0] }}{% endautoescape %}", "<b>&lt;é&gt;"),
        ("{% for n in [1, 2] %}{{ n ~ '/' ~ loop.length }} {% endfor %}", "1/2 2/2 "),
        ("{{ x.items }}", '["<é>"]'),
        ("{{ x | tojson }}", '{"items": ["<é>"]}'),
        ("{{ x.items | map('upper') }}", '["<É>"]'),
    ],
)
def test_how_values_read(source, text):
    assert templates.render(source, {"x": {"items": ["<é>"]}}) == text


@pytest.mark.parametrize("source", ["{{ x.y }}", "{{ [x.y] }}", "{{ x.y | tojson }}", "{{ x.update(a=1) }}"])
def test_an_undefined_name_or_a_change_is_an_error(source):
    with pytest.raises(templates.TemplateError):
        templates.render(source, {"x": {}})


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("1.5s", 1.5), ("1h30m", 5400), ("2d 1h", 176400), ("250ms", 0.25)]
)
def test_durations(text, seconds):
    assert durations.parse(text) == seconds


@given(st.text("0123456789.hms -e", max_size=12))
def test_a_duration_is_a_finite_number_or_refused(text):
    try:
        assert 0 <= durations.parse(text) < 1e15
    except ValueError as error:
        assert "not a duration" in str(error)


NAMES = {"x": {"a": "<A>", "b": [1, 2, 3], "items": 7}, "result": 4}
LEAVES = st.sampled_from(["1", "1.0", "true", "0", "none", "'a'", "'<b>'", "x.a", "x.b", "x.items", "x.c", "result"])
OPERATIONS = [
    "({} ~ {})",
    "({} + {})",
    "({} == {})",
    "[{}, {}]",
    "({} if {})",
    "({} if {}).a",
    "x[{}:{}]",
    "x.b[{}:{}]",
]
OPERATIONS += ["({} | default({}))", "{{{}: {}}}", "x.get({}, {})", "({} is eq({}))", "(-{} or {}.__class__)"]
EXPRESSIONS = st.recursive(LEAVES, lambda inner: st.builds(str.format, st.sampled_from(OPERATIONS), inner, inner))
FORMS = [
    "TEXT{{ ONE }}\n{{- TWO }}",
    "{% for n in x.b if ONE %}TEXT{{ loop.index }}{{ TWO }}{% else %}none{% endfor %}",
    "{% macro m(a=ONE) %}TEXT{{ a }}{{ caller() }}{% endmacro %}{% call m() %}{{ TWO }}{% endcall %}",
    "{% set n = namespace(a=ONE) %}{% set n.b = TWO %}{% set t | upper %}TEXT{% endset %}{{ [n.a, n.b, t] }}",
    "{% for n in [ONE] %}{% block b scoped %}TEXT{{ n }}{{ TWO }}{% endblock %}{% endfor %}",
    "{% with context = ONE %}{% filter title %}TEXT{{ context }}{% endfilter %}{% raw %}{{{% endraw %}{% endwith %}",
]


def outcome(work):
    meter.set(Meter())
    try:
        return repr(work()), meter.get()
    except Exception as error:
        return str(error.__cause__ if isinstance(error, templates.TemplateError) else error), None


@given(st.sampled_from(FORMS), EXPRESSIONS, EXPRESSIONS, st.sampled_from(["", "a", "<'\\n\n"]))
def test_shared_code_gives_what_a_templates_own_code_gives(form, one, two, text):
    source = form.replace("ONE", one).replace("TWO", two).replace("TEXT", text)
    sandbox = Sandbox()

    def on_its_own():
        return sandbox.compiled(sandbox.parse(source), has_statements="{%" in source).render(NAMES)

    assert outcome(lambda: templates.render(source, NAMES)) == outcome(on_its_own)


@given(EXPRESSIONS | st.sampled_from(["1, 2", "(1, 2)", "1 }} {{ 2", "1 }}", "", "+ 1", "1 -"]))
def test_shared_code_gives_what_an_expressions_own_code_gives(source):
    def on_its_own():
        value = Sandbox().compile_expression(source, undefined_to_none=False)(NAMES)
        return json.loads(templates.to_json(value))

    assert outcome(lambda: templates.evaluate(source, NAMES)) == outcome(on_its_own)


def test_templates_of_one_shape_are_compiled_once():
    before = templates._compiled.cache_info().misses

    texts = [templates.render(f"{n}: {{{{ x.k{n} // {n} }}}}", {"x": {f"k{n}": 60}}) for n in (2, 3, 4)]

    assert texts == ["2: 30", "3: 20", "4: 15"]
    assert templates._compiled.cache_info().misses == before + 1
