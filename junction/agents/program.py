"""A `run:` agent: the prompt goes to standard input, and standard output is the answer."""

from junction import process
from junction.agents.driver import AgentError, Assignment, Report
from junction.agents.launch import launch

# What a shell exits with when it cannot run a program, or cannot find it.
_SHELL_COULD_NOT_START = (126, 127)


async def work(assignment: Assignment, report: Report) -> str:
    assert assignment.agent.run is not None
    stdout, stderr = process.Capture(), process.Tail()
    report.last_words = lambda: stdout.text.strip() or stderr.text
    report.output = lambda: stdout.text
    code = await launch(assignment.agent.run, assignment, report, stdout, stderr)
    if code in _SHELL_COULD_NOT_START:
        raise process.StartError(stderr.text.strip() or process.describe_exit(code))
    if code != 0:
        raise AgentError(process.describe_exit(code), stderr.text, output=stdout.text)
    return stdout.text
