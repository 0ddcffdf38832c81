import shutil

import jinja2
import pytest
import yaml

from junction import templates
from junction.config import loading
from junction.config.read.problems import InvalidFile
from tests.project import ECHO


def load(folder, prompt, files):
    recipe = {"agents": [{"name": "a", "run": "true"}], "inputs": {"x": {}}, "steps": [{"prompt": prompt}]}
    for name, text in (files | {"recipe.yaml": yaml.safe_dump(recipe)}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
    loaded, _ = loading.load(folder / "recipe.yaml", None, folder)
    return loaded.steps[0].action.prompt


@pytest.mark.parametrize("included", ["", " a {{ inputs.x }} \n", "{%- if true %}b{% endif -%}", "ends in {"])
@pytest.mark.parametrize(
    "prompt",
    [
        '< \n {% include "f" %} \n >',
        "< \n {%- include 'f' -%} \n >",
        '< {%- include\n"f" %}{% include "f" -%}\n{%+ include "f" +%}{{ 1 }}',
        '{% for n in [1, 2] -%} {% include "f" %}{% endfor %}',
        '{% raw %}{% include "no" %}{% endraw %} {# {% include "no" %} #} {{ \'{% include "no" %}\' }} include',
    ],
)
def test_it_renders_as_in_jinja(tmp_path, prompt, included):
    names = {"inputs": {"x": '{% include "f" %}'}}
    jinja = jinja2.Environment(loader=jinja2.DictLoader({"f": included}), keep_trailing_newline=True)

    assert templates.render(load(tmp_path, prompt, {"f": included}), names) == jinja.from_string(prompt).render(names)


def test_a_path_is_relative_to_its_own_file_which_may_have_a_bom_and_crlf(tmp_path):
    files = {"sub/a": '\ufeffa\r\n{% include "b" %}', "sub/b": "\ufeff{{ n }}\r\n", "b": "wrong"}

    prompt = load(tmp_path, '{% for n in [1, 2] %}{% include "sub/a" %}{% endfor %}', files)

    assert templates.render(prompt, {}) == "a\n1\na\n2\n"


@pytest.mark.parametrize(
    ("text", "file", "line", "message"),
    [
        ("one\n{{ inputs.y }}", "a", 2, "there is no input `y`"),
        ('{%- include "good" -%}\n\n{{ item }}', "a", 3, "`item` is not defined here"),
        ('\n{% include "unclosed" %}{% include "good" %}', "unclosed", 1, "template syntax"),
        ('\n\n{% include "absent" %}', "a", 3, "absent: No such file"),
        ('{% include "back" %}', "back", 2, "in a circle: a -> back -> a"),
        ("{% include inputs.x %}", "a", 1, "one fixed path"),
        ('{% include "good" ignore missing %}', "a", 1, "one fixed path"),
        ('{% include "good" %}' * 200, "a", 1, "more than 200"),
        ('{% import "good" as g %}', "a", 1, "cannot load another file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_names_the_file_and_line_that_hold_it(tmp_path, text, file, line, message):
    files = {"a": text, "good": "1\n2\n3\n", "unclosed": "{% if true %}", "back": '\n{% include "./a" %}'}

    with pytest.raises(InvalidFile) as raised:
        load(tmp_path, 'first\n{% include "a" %}', files)

    [problem] = raised.value.problems
    assert (problem.file, problem.line) == (str(tmp_path / file), line)
    assert message in problem.message


def test_a_recipe_from_git_includes_and_a_resume_uses_the_saved_text(project):
    project.write("../library/parts/rules.md", "rules for {{ inputs.who }}")
    project.write("../library/parts/task.md", 'Follow the {% include "rules.md" %}')
    inner = {"inputs": {"who": {}}, "steps": [{"approve": "Go?"}, {"prompt_file": "parts/task.md"}]}
    project.write("../library/inner.yaml", inner)
    shared = project.home.parent / "library"
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "x"]):
        project.git(*command, cwd=shared)
    project.write("who.txt", "cats")
    step = {"uses": f"git+{shared.as_uri()}@main#inner.yaml", "with": {"who": '{% include "who.txt" %}'}}

    assert project.run(step, agents=[project.agent("a", ECHO)]).code == 75
    project.write("who.txt", "dogs")
    shutil.rmtree(project.home / ".cache")

    assert project.junction("approve", "--json").output == "Follow the rules for cats"
