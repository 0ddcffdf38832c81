"""The runs that a workspace keeps, when the disk or a file lets them down."""

import pytest

from tests import small_disk as disks


@pytest.fixture
def small_disk(project):
    """Runs junction on a file system of 16 MiB."""
    with disks.small_disk(project / "disk", 16) as disk:

        def junction(*arguments):
            return project.junction(*arguments, "-C", disk.folder, "--json", inside=disk.inside)

        junction.make_room = disk.make_room
        yield junction


@pytest.mark.parametrize("kind", ["run", "prompt"])
def test_a_full_disk_loses_no_finished_step(project, small_disk, kind):
    counted = 'echo "$JUNCTION_STEP" >> "$HOME/ran"; '
    fills = counted + "cat /dev/zero > filler || true; seq 200000"
    steps = [
        {"id": "before", "run": counted + "echo first"},
        {"id": "fills", "returns": "lines", kind: fills},
        {"id": "after", "run": ["echo", "{{ steps.before.output }} {{ steps.fills.output | length }}"]},
    ]
    recipe = project.write("recipe.yaml", {"agents": [{"name": "a", "run": fills}], "steps": steps})

    stopped = small_disk("run", recipe)
    assert stopped.code == 1 and "is full" in stopped.json["error"]
    small_disk.make_room()

    assert small_disk("resume").output == "first 200000"
    assert (project.home / "ran").read_text().split() == ["before", "fills"]


def test_a_run_needs_little_room(project, small_disk):
    for megabytes in (6, 4, 1):
        recipe = project.write("recipe.yaml", {"steps": [{"run": f"head -c {megabytes}000000 /dev/zero >> filler"}]})

        assert small_disk("run", recipe).code == 0


def test_an_unreadable_run_is_listed_kept_and_can_be_deleted(project):
    broken, whole = (project.run({"run": ["true"]}).json["run"] for _ in range(2))
    (project / f".junction/runs/{broken}/journal.db").write_text("not a database" * 100)

    assert [(r["run"], r["status"]) for r in project.junction("runs", "--json").json] == [
        (whole, "succeeded"),
        (broken, "unreadable"),
    ]
    assert "cannot use the run's journal" in project.junction("show", broken).err
    assert "deleted 1 run; kept 1" in project.junction("clean").out
    assert "deleted 1 run" in project.junction("clean", "--all").out
    assert list(project.folder.glob(".junction/*/*")) == []


@pytest.mark.parametrize("call", [["run", "--no-such-flag"], ["run"], ["resume"], ["ask"], ["show", "-C", "nowhere"]])
def test_json_is_printed_also_for_a_call_that_is_refused(project, call):
    refused = project.junction(*call, "--json")

    assert (refused.code, refused.json["run"]) == (2, None) and refused.json["error"]
