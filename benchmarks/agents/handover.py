"""What reaches the successor of an agent that sent no note, how soon, and what junction adds to a model request.

It runs the CLIs in .tools, in a network namespace of its own, and needs `unshare` and `ip`.
`python -m benchmarks.agents.handover WORD...` runs a part: `facts`, `delay` or `bytes`, or the facts of some shapes
and sizes.
"""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.agents.conversations import KINDS, PROGRAMS, SHAPES, SIZES, Edit, Plan, Read, Run, conversation
from tests import real_clis
from tests.conftest import PLAIN_PROGRAMS
from tests.mock_model import MockModel, offered_tools, walk
from tests.project import PATIENCE, ROOT, Project

INSIDE = "JUNCTION_BENCHMARK_OFFLINE"
RECORDED = ROOT / "tests/agents/recorded/claude"
TASK = {"id": "work", "prompt": "Find out why the nightly totals are wrong, and mend it."}
REAL_SIZE = 40
DELAY_ROUNDS = 7
ROW = "  {:<10}{:>6}  {:<17}{:>13}" + "{:>9}" * len(KINDS) + "{:>15}{:>12}"
BARE_COMMANDS = {
    "claude": "claude -p --output-format stream-json --verbose --strict-mcp-config --permission-mode acceptEdits",
    "codex": 'codex exec --json --skip-git-repo-check -s workspace-write -c approval_policy="never"',
}
# Codex shows its default model a server's name only, and a model that it does not know all the tools.
MODELS = (("claude", "sonnet"), ("codex", None), ("codex", "gpt-5.5"), ("codex", "mock-model"))

# It stands for each program that a conversation runs, and gives the next of the prepared results.
PROGRAM = """\
#!/bin/sh
cd {results}
number=$(cat next)
echo $((number + 1)) > next
cat $number.out
exit $(cat $number.code)
"""
REPLAYING_CLAUDE = """\
#!/bin/sh
if [ "$1" = --version ]; then echo "2.1.358 (Claude Code)"; exit; fi
head -c 1 > /dev/null
cp -R {home}/changed/. .
cat {home}/stream
date +%s.%N > {home}/failed
exit 1
"""


@contextmanager
def new_project():
    """Its PATH holds plain programs only, so that no agent CLI of this machine's is found."""
    with tempfile.TemporaryDirectory() as root:
        programs = Path(root, "bin")
        programs.mkdir()
        for name in [*PLAIN_PROGRAMS.split(), "date"]:
            if found := shutil.which(name):
                (programs / name).symlink_to(found)
        project = Project(Path(root), str(programs))
        try:
            yield project
        finally:
            project.end_processes()


@contextmanager
def model(**script):
    server = MockModel(**script)
    try:
        yield server
    finally:
        server.stop()


def install(project, names, script):
    """In front of all that is on the PATH so far."""
    for name in names:
        project.write(f"../home/bin/{name}", script).chmod(0o755)
    project.env["PATH"] = os.pathsep.join([str(project.home / "bin"), project.env["PATH"]])


def make_repository(project, talk):
    for path, content in talk.files.items():
        project.write(path, content)
    project.commit_all()


def model_requests(server):
    """Side requests, such as for a title, offer no tools."""
    return [request["body"] for request in server.requests if offered_tools(request["body"])]


def text_of(body):
    return "\n".join(value for node in walk(body) for value in node.values() if isinstance(value, str))


def step_for(cli, call, project):
    match call:
        case Run():
            return real_clis.run_command(cli, call.command)
        case Read():
            return real_clis.read_file(cli, project / call.path)
        case Edit():
            return real_clis.edit_file(cli, project / call.path, call.old, call.new)
        case Plan() if cli == "codex":
            return {
                "tool": "update_plan",
                "args": {"plan": [{"step": text, "status": is_} for text, is_ in call.items]},
            }
        case Plan(status="pending"):
            return {"tool": "TaskCreate", "args": {"subject": call.text, "description": call.text}}
        case Plan():
            return {"tool": "TaskUpdate", "args": {"taskId": str(call.number), "status": call.status}}


def real_predecessor(cli, project, server, talk):
    runs = [call for call in talk.calls if isinstance(call, Run)]
    project.write("../home/results/next", "0")
    for number, run in enumerate(runs):
        project.write(f"../home/results/{number}.out", run.output + "\n")
        project.write(f"../home/results/{number}.code", str(run.code))
    install(project, PROGRAMS, PROGRAM.format(results=shlex.quote(str(project.home / "results"))))
    steps = [step_for(cli, call, project) | {"say": call.say} for call in talk.calls]
    server.script = {"steps": steps, "fail": "quota", "fail_after": len(steps)}
    return real_clis.with_a_plan_tool(getattr(real_clis, cli)(project, server, access="full"))


def result_of(call, project):
    """What Claude Code tells the model of a call, and the details that it prints beside that."""
    match call:
        case Run(code=0):
            details = {"stdout": call.output, "stderr": "", "interrupted": False, "isImage": False}
            return {"content": call.output, "is_error": False}, details
        case Run():
            told = f"Exit code {call.code}\n{call.output}"
            return {"content": told, "is_error": True}, f"Error: {told}"
        case Read():
            lines = call.content.split("\n")
            told = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
            extent = {"numLines": len(lines), "startLine": 1, "totalLines": len(lines)}
            file = {"filePath": str(project / call.path), "content": call.content, **extent}
            return {"content": told}, {"type": "text", "file": file}
        case Edit():
            path = str(project / call.path)
            extent = {"oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1}
            details = {"filePath": path, "oldString": call.old, "newString": call.new, "originalFile": call.before}
            details["structuredPatch"] = [{**extent, "lines": [f"-{call.old}", f"+{call.new}"]}]
            return {"content": f"The file {path} has been updated successfully."}, details
        case Plan(status="pending"):
            task = {"id": str(call.number), "subject": call.text, "description": call.text}
            return {"content": f"Task #{call.number} created successfully: {call.text}"}, {"task": task}
        case Plan():
            details = {"success": True, "taskId": str(call.number), "updatedFields": ["status"]}
            return {"content": f"Updated task #{call.number} status"}, details


def recorded_lines(name):
    return [json.loads(line) for line in (RECORDED / name).read_text(encoding="utf-8").splitlines()]


def claude_stream(project, talk):
    work, quota = recorded_lines("work.out"), recorded_lines("quota.out")
    start = work[0]
    from_the_model = next(line for line in work if line["type"] == "assistant")
    to_the_model = next(line for line in work if line["type"] == "user")
    yield start | {"cwd": str(project.folder)}
    for number, call in enumerate(talk.calls):
        step, call_id = step_for("claude", call, project), f"toolu_{number:016x}"
        blocks = [{"type": "tool_use", "id": call_id, "name": step["tool"], "input": step["args"]}]
        if call.say:
            blocks.insert(0, {"type": "text", "text": call.say})
        for block in blocks:
            message = from_the_model["message"] | {"id": f"msg_{number:016x}", "content": [block]}
            yield from_the_model | {"message": message}
        result, details = result_of(call, project)
        message = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, **result}]}
        meta = [to_the_model["tool_result_meta"][0] | {"id": call_id}]
        yield to_the_model | {"message": message, "tool_use_result": details, "tool_result_meta": meta}
    for line in quota[1:]:
        yield line | {"session_id": start["session_id"]}


def replaying_predecessor(project, talk):
    lines = [json.dumps(line, ensure_ascii=False, separators=(",", ":")) for line in claude_stream(project, talk)]
    (project.home / "stream").write_text("\n".join([*lines, ""]), encoding="utf-8")
    for path, content in talk.changed_files.items():
        project.write(f"../home/changed/{path}", content)
    install(project, ["claude"], REPLAYING_CLAUDE.format(home=shlex.quote(str(project.home))))
    return {"name": "claude", "cli": "claude", "access": "full"}


def take_over(project, first, second):
    run = project.run(TASK, agents=[first, second])
    assert run.code == 0, run.err
    assert run.attempts("work") == [(first["name"], "quota"), (second["name"], "ok")], run.err
    return run


def told_to_the_successor(talk, predecessor, successor):
    with new_project() as project, model() as failing, model() as standby:
        make_repository(project, talk)
        second = getattr(real_clis, successor)(project, standby, access="full")
        if predecessor == "replay":
            take_over(project, replaying_predecessor(project, talk), second)
        else:
            take_over(project, real_predecessor(predecessor, project, failing, talk), second)
            known = json.dumps(model_requests(failing)[-1]) + text_of(model_requests(failing)[-1])
            unknown = [fact.marker for fact in talk.facts if fact.marker not in known]
            assert not unknown, f"the predecessor itself never met {unknown}"
        return text_of(model_requests(standby)[0])


def score(facts, told):
    return f"{sum(fact.marker in told for fact in facts)}/{len(facts)}"


def report_facts(shapes, sizes):
    print(ROW.format("shape", "calls", "from, to", "facts", *KINDS, "open failures", "characters"))
    for size in sizes:
        pairs = [("replay", "codex")]
        if size == REAL_SIZE:
            pairs = [("claude", "codex"), ("codex", "claude")]
        for shape in shapes:
            talk = conversation(shape, size)
            for pair in pairs:
                told = told_to_the_successor(talk, *pair)
                share = sum(fact.marker in told for fact in talk.facts) / len(talk.facts)
                total = f"{score(talk.facts, told)} {share:4.0%}"
                by_kind = [score([fact for fact in talk.facts if fact.kind == kind], told) for kind in KINDS]
                still_open = score([fact for fact in talk.facts if fact.is_open], told)
                start = told.index("# Handover")
                length = told.index("\n# The task", start) + 1 - start
                print(ROW.format(shape, size, ", ".join(pair), total, *by_kind, still_open, length))


def report_delay(size):
    talk, gaps = conversation("debugging", size), []
    with new_project() as project:
        make_repository(project, talk)
        first = replaying_predecessor(project, talk)
        for _ in range(DELAY_ROUNDS):
            project.git("checkout", "--", "src")
            (project / ".junction/state.json").unlink(missing_ok=True)
            (project.home / ".local/state/junction/accounts/accounts.json").unlink(missing_ok=True)
            (project.home / "failed").unlink(missing_ok=True)
            started = take_over(project, first, {"name": "standby", "run": ["date", "+%s.%N"]}).output
            gaps.append(1000 * (float(started) - float((project.home / "failed").read_text())))
    print(f"  the standby starts after {size} calls: median {statistics.median(gaps):.0f} ms, worst {max(gaps):.0f} ms")


def take_first_size(server):
    body = model_requests(server)[0]
    server.requests.clear()
    return len(json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode())


def report_bytes(cli, model_name):
    prompt = "Say OK."
    with new_project() as project, model() as server:
        agent = getattr(real_clis, cli)(project, server)
        command = BARE_COMMANDS[cli].split()
        del agent["model"]
        if model_name:
            agent["model"] = model_name
            command += ["--model", model_name]
        options = {"cwd": project.folder, "env": project.env | agent["env"], "timeout": PATIENCE}
        # Twice, since the first run in a new home sets it up.
        for _ in range(2):
            subprocess.run(command, input=prompt.encode(), capture_output=True, check=True, **options)
            bare = take_first_size(server)
        run = project.run({"prompt": prompt}, agents=[agent])
        assert run.code == 0, run.err
        added = take_first_size(server) - bare
    print(f"  added to a request of {cli} with {model_name or 'its default model'}: {added} bytes, on top of {bare}")


def measure(words):
    unknown = set(words) - {"facts", "delay", "bytes", *SHAPES, *map(str, SIZES)}
    if unknown:
        sys.exit(f"expected facts, delay, bytes, a shape or a size, but got {', '.join(sorted(unknown))}")
    words = words or ["facts", "delay", "bytes"]
    shapes = [shape for shape in SHAPES if shape in words]
    sizes = [size for size in SIZES if str(size) in words]
    if "facts" in words or shapes or sizes:
        report_facts(shapes or SHAPES, sizes or SIZES)
    if "delay" in words:
        for size in (min(SIZES), max(SIZES)):
            report_delay(size)
    if "bytes" in words:
        for cli, model_name in MODELS:
            report_bytes(cli, model_name)


def main(words=()):
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    has_the_clis = all((ROOT / ".tools/node_modules/.bin" / cli).exists() for cli in BARE_COMMANDS)
    if not (has_the_clis and shutil.which("unshare") and shutil.which("ip", path=path)):
        print("  skipped: it needs unshare, ip and the programs that `make test` installs with npm")
        return
    unshare = ["unshare", "--net"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    inner = [sys.executable, "-u", "-m", "benchmarks.agents.handover", *words]
    with tempfile.TemporaryDirectory() as home:
        command = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *inner]
        subprocess.run(command, cwd=ROOT, env={"PATH": path, "HOME": home, INSIDE: "1"}, check=True)


if __name__ == "__main__":
    if INSIDE in os.environ:
        measure(sys.argv[1:])
    else:
        main(sys.argv[1:])
