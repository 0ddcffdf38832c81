import pytest
from hypothesis import given
from hypothesis import strategies as st

from junction import durations, templates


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
