"""Files and inputs as people type them."""

import pytest

from junction.config import inputs, loading
from junction.config.read.problems import InvalidFile
from junction.config.recipe import Input
from junction.errors import UsageError


def converted(kind, given):
    return inputs.convert(Input("x", kind, "", True, None, ()), given)


def test_the_items_of_a_list_lose_the_spaces_around_them():
    assert converted("array", "a.py  \r\n\tb c.py\u00a0\n \n") == ["a.py", "b c.py"]
    assert converted("array", '["a "]') == ["a "]


@pytest.mark.parametrize("given", ["3.0", 3.0, " 3. ", "3e0"])
def test_a_whole_number_may_have_a_point(given):
    assert repr(converted("integer", given)) == "3"


@pytest.mark.parametrize("given", ["3.5", "inf", "nan"])
def test_no_other_number_is_whole(given):
    with pytest.raises(UsageError, match="whole number"):
        converted("integer", given)


def test_in_a_file_too(tmp_path):
    path = tmp_path / "r.yaml"
    path.write_text("agents: [{name: a, run: cat, max_parallel: 2.0}]\nsteps: [{prompt: x, retries: 3.0}]")

    recipe, settings = loading.load(path, None, tmp_path)

    assert repr((settings.agents[0].max_parallel, recipe.steps[0].action.retries)) == "(2, 3)"


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('// mine\n{"agents": []}', ":1:1:"),
        ('{"fail_streak_limit": 2 /* two */}', ":1:25:"),
        ('{"agents": [{"name": "a//b", "run": ["cat", // plain\n "-"]}]}', ":1:45:"),
    ],
)
def test_a_comment_in_json_is_named(tmp_path, text, place):
    path = tmp_path / "junction.json"
    path.write_text(text)

    with pytest.raises(InvalidFile, match=f"{place} JSON cannot hold a comment"):
        loading.load_config(path, tmp_path)
