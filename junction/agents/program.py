"""A `run:` agent: the prompt goes to standard input, and standard output is the answer."""

from junction import process
from junction.agents.driver import AgentError, Driver
from junction.agents.events import Printed
from junction.agents.launch import launch

# What a shell exits with when it cannot run a program, or cannot find it.
_SHELL_COULD_NOT_START = (126, 127)


class Program(Driver):
    async def work(self) -> str:
        command = self.assignment.agent.run
        assert command is not None
        stdout = process.Capture()
        stderr = process.Tail()

        def take_output(chunk: bytes) -> None:
            stdout(chunk)
            self.emit(Printed(chunk, is_error_output=False))

        def take_errors(chunk: bytes) -> None:
            stderr(chunk)
            self.emit(Printed(chunk, is_error_output=True))

        async with launch(command, self.assignment, self.emit, take_output, take_errors) as child:
            child.write(self.assignment.prompt)
            child.close_input()
            code = await child.wait()
        if code in _SHELL_COULD_NOT_START:
            raise process.StartError(stderr.text.strip() or process.describe_exit(code))
        if code != 0:
            raise AgentError(process.describe_exit(code), stderr.text, output=stdout.text)
        return stdout.text
