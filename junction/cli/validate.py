"""The commands `validate` and `schema`."""

from pathlib import Path

import click

from junction.cli.common import config_option, config_path, json_option, say, say_json, warn, without_collecting
from junction.config import loading
from junction.config.locating import find_recipe
from junction.config.read import schema
from junction.config.read.problems import InvalidFile, Problem, shown_path
from junction.errors import EXIT_USAGE, UsageError


@click.command("validate")
@click.argument("names", metavar="[FILE]...", nargs=-1)
@config_option
@json_option
def validate_command(names: tuple[str, ...], as_json: bool) -> int:
    """Check recipes and configs, without running anything.

    Without a FILE it checks the config.

    \b
    Example:
      junction validate fix.yaml review.yaml
    """
    config = config_path(Path.cwd())
    if not names and config is None:
        raise UsageError("there is no junction.yaml here; name the file to check: junction validate FILE")
    problems: set[Problem] = set()
    for name in names or [str(config)]:
        try:
            path = find_recipe(name, Path.cwd(), may_fetch=False)
            with without_collecting():
                loading.load(path, config, Path.cwd())
        except InvalidFile as error:
            problems.update(error.problems)
        except UsageError as error:
            problems.add(Problem(name, 1, 1, str(error)))
        else:
            if not as_json:
                say(f"{shown_path(path)}: ok")
    if as_json:
        errors = [_as_json(problem) for problem in sorted(problems)]
        say_json({"valid": not problems, "errors": errors})
    elif problems:
        warn(str(InvalidFile(problems)))
    if problems:
        return EXIT_USAGE
    return 0


def _as_json(problem: Problem) -> dict[str, str | int]:
    return {"file": problem.file, "line": problem.line, "column": problem.column, "message": problem.message}


@click.command("schema")
def schema_command() -> None:
    """Print the JSON Schema of the format, for an editor.

    \b
    Example:
      junction schema > junction.schema.json
    """
    say(schema.source().rstrip())
