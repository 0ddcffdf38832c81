from tests.runner.stored.test_reload import log, logs

TRIES = {"run": "echo $I >> log; test $I = a -o -e mended; echo $I", "env": {"I": "{{ item }}"}}
EACH = {"id": "each", "for_each": ["a", "b"], "continue_on_error": True}


def retry(project, *arguments):
    project.write("mended", "")
    return project.junction("resume", "--retry-failed", "--json", *arguments)


def test_a_failed_item_of_a_backlog_starts_afresh(project):
    check = TRIES | {"id": "check", "env": {"I": "{{ inputs.x }}"}, "continue_on_error": True, "retries": 1}
    loop = {"steps": [check], "until": "steps.check.status == 'succeeded'", "max_rounds": 2}
    project.write("inner.yaml", {"inputs": {"x": {}}, "steps": [loop]})
    top = {"output": "{{ steps.each.output }}", "error": "{{ steps.each.error or '' }}"}
    assert project.run(EACH | {"uses": "inner", "with": {"x": "{{ item }}"}}, **top).code == 1
    assert project.junction("resume").code == 1
    assert (project.junction("resume", "--retry-failed").code, log(project)) == (1, ["a", *"b" * 8])

    assert (retry(project).output, log(project)) == ('["a", "b"]', ["a", *"b" * 9])
    assert "nothing to retry" in retry(project).err


def test_later_steps_are_named_and_only_skipped_ones_run(project):
    beside = logs("beside", id="beside", needs="first")
    gated = logs("gated", **{"if": "not steps.each.error"})
    assert (
        project.run({"id": "first", "run": ["true"]}, EACH | TRIES, logs("later", id="later"), gated, beside).code == 0
    )
    (project / "log").unlink()

    run = retry(project)

    assert (run.step("each")["output"], log(project)) == (["a", "b"], ["b", "gated"])
    assert [remark.split(":")[0] for remark in run.json["remarks"]] == ["later"]


def test_tolerated_steps_that_failed_as_a_whole_keep_only_their_good_items(project):
    plain = {"steps": [logs("before"), {"run": "test -e mended"}], "continue_on_error": True}
    with_items = {"steps": [TRIES | {"for_each": ["a", "b"]}, logs("after")], "continue_on_error": True}
    earlier_rounds = {"steps": [{"run": ["test", "{{ round }}", "=", "2"], "continue_on_error": True}, logs("round")]}
    project.run(plain, with_items, earlier_rounds | {"until": "round == 2", "max_rounds": 2})
    (project / "log").unlink()

    run = retry(project)

    assert log(project) == ["before", "b", "after"] and "retrying step-1, step-2/step-2-1[2]\n" in run.err


def test_a_coordinators_failed_workers_and_its_summary_run_again_and_undo_still_works(project):
    body = """
        calls()
        if prompt.startswith("["): sys.exit(print(prompt))
        if prompt == "a" or (Path.home() / "mended").exists(): Path(prompt).touch()
    """
    workers = {"worktree": True, "verify": ["test", "-e", "{{ task }}"], "retries": 0}
    summary = {"prompt": "{{ results | map(attribute='status') | list }}"}
    step = {"coordinate": {"tasks": ["a", "b"], "workers": workers, "summary": summary}, "continue_on_error": True}
    project.commit_all()
    assert "failed" in project.run(step, agents=[project.agent("w", body)]).output
    project.write("../home/mended", "")

    assert (retry(project).output, project.calls("w")) == ('["succeeded", "succeeded"]', 5)
    assert project.junction("undo").code == 0
    assert [(project / name).exists() for name in ("a", "b", "mended")] == [False, False, True]


def test_a_retry_may_come_with_a_reload(project):
    project.run(EACH | {"run": "false"})
    project.write("recipe.yaml", {"steps": [EACH | TRIES | {"for_each": ["b", "c"]}]})

    run = retry(project, "--reload")

    assert (run.output, "warning" in run.err) == (["b", "c"], False)
