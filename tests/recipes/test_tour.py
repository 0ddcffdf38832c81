import subprocess
import sys
import zipfile

import pytest

from tests.project import ROOT


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".junction" not in path.parts}


@pytest.mark.parametrize("files", [0, 200])
def test_the_tour_surveys_the_folder_through_a_takeover_and_changes_nothing(project, files):
    for number in range(files):
        project.write(f"src/{number}.py", "line\n" * 10)
    if files:
        project.commit_all()
    before = files_in(project.folder.parent)

    for _ in range(2):
        run = project.junction("run", "tour", "--json")

        assert f"{files} files, {files * 10:,} lines" in run.output
        assert "drill" in run.output and "moved" not in run.output
        assert ("primary", "quota") in run.attempts("survey")
        assert "carrying on after batch 2" in run.err
    assert files_in(project.folder.parent) == before


def test_the_wheel_holds_the_schema_the_recipes_and_the_templates(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)

    (wheel,) = tmp_path.glob("*.whl")
    shipped = set(zipfile.ZipFile(wheel).namelist())

    data = [path for folder in ("schemas", "recipes") for path in (ROOT / folder).rglob("*")]
    expected = {f"junction/{path.relative_to(ROOT)}" for path in data if path.is_file()}
    expected |= {str(path.relative_to(ROOT)) for path in (ROOT / "junction").rglob("*") if path.is_file()}
    assert {name for name in expected if "__pycache__" not in name} <= shipped
