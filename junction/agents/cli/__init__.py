"""What the drivers of the coding-agent CLIs share. A CLI's events say how it has ended, and its exit code does not."""

import asyncio
import re
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from junction import files, process, scratch, shell
from junction.agents import events, sandboxes, sign_in
from junction.agents.cli import asking, verify
from junction.agents.cli.briefing import briefing, hub_address
from junction.agents.cli.steering_hook import HAS_A_SHELL, SteeringHook
from junction.agents.cli.stream import Stream
from junction.agents.driver import AgentError, Assignment, Driver, Seat
from junction.agents.launch import launch
from junction.agents.quota import Quota
from junction.agents.report import Report
from junction.agents.secrets import SecretError
from junction.agents.steering import as_message
from junction.agents.usage import Usage
from junction.config import logins
from junction.jsonc import JsonText

TOOL_TIMEOUT_SECONDS = 600


class Cli(Driver):
    """A subclass gives `command` and `stream`. The other public methods are there to be overridden where needed."""

    BYPASS_FLAGS: tuple[str, ...] = ()
    """Those that would undo a lower access level."""
    HAS_A_SHELL_UNDER_EDIT = False
    """Otherwise it runs only the commands for which it is given a rule."""
    PAUSES_TO_HEAR_IN = 2
    """If steering has not reached it after so many pauses between tool calls, it is interrupted and resumed."""
    STATUS_COMMAND: tuple[str, ...] = ()
    """It tells whether the CLI has a credential. Only a CLI that has one is asked for its quota."""
    SIGNED_OUT = ""
    """A pattern for what that command prints if there is none."""
    CHOOSES_AN_ACCOUNT = ""
    """A pattern for the `args` that may give it another credential or provider than its usual one."""
    folder: Path
    """For the files that it is started with. It lasts as long as `work`."""
    hook: SteeringHook

    def __init__(self, assignment: Assignment, emit: events.Emit) -> None:
        super().__init__(assignment, emit)
        self.report = Report(assignment.conversation)
        self._pauses_missed = 0
        self._interruption: asyncio.Timeout | None = None
        self._stray_output = process.Tail()
        self._error_output = process.Tail()

    @abstractmethod
    def command(self) -> list[str]: ...

    @abstractmethod
    def stream(self) -> Stream: ...

    async def check_version(self) -> None:
        """Raises process.StartError if this one cannot be given the task."""

    async def ask_for_quota(self) -> Quota | None:
        """Of the subscription that it is signed in to, without spending tokens. None if it does not tell."""
        return None

    def surroundings(self) -> AbstractContextManager[dict[str, str]]:
        """Sets up what the CLI needs besides its arguments, and gives the variables that point to it."""
        return nullcontext({})

    def fits_a_rule(self, script: str) -> bool:
        """Whether a rule can allow this script as it stands, and nothing else."""
        return shell.is_plain(script)

    def begin(self, child: process.Child, prompt: str) -> None:
        child.write(prompt)
        child.close_input()

    def is_a_pause(self, event: events.AgentEvent) -> bool:
        """Whether the CLI is now between tool calls."""
        return isinstance(event, events.ToolReturned) and not self.report.open_calls

    def after_event(self, event: events.AgentEvent) -> Iterable[events.AgentEvent]:
        """What it has by now written only elsewhere."""
        return ()

    def after_exit(self) -> Iterable[events.AgentEvent]:
        """What it has written only elsewhere. What `surroundings` has set up is still there."""
        return ()

    @property
    def needs_the_hook(self) -> bool:
        return self.assignment.inbox is not None and HAS_A_SHELL

    @property
    def is_reading(self) -> bool:
        """Then the project may be a stranger's branch, whose settings could run commands or send the key elsewhere."""
        return self.assignment.access == "read"

    @property
    def needs_rules(self) -> bool:
        """For the agent's `allow` and for `verify_command`. Above `edit` it may run any command, and below it none."""
        return self.assignment.access == "edit" and not self.HAS_A_SHELL_UNDER_EDIT

    @property
    def verify_command(self) -> str | None:
        """What the agent may type to run its task's `verify`."""
        script = self.assignment.verify
        if not (script and self.assignment.is_verify_allowed):
            return None
        if self.needs_rules and not self.fits_a_rule(script):
            return verify.PROGRAM
        return script

    @property
    def own_arguments(self) -> list[str]:
        """The agent's `args`."""
        agent = self.assignment.agent
        is_confined = self.assignment.access in ("read", "shell") or self.assignment.access != agent.access
        if is_confined:
            return [argument for argument in agent.args if argument not in self.BYPASS_FLAGS]
        return list(agent.args)

    @property
    def project_folders(self) -> list[Path]:
        """Where the project may keep settings for the CLI, outermost first."""
        return files.up_to_repository_root(self.assignment.cwd)[::-1]

    @property
    def home(self) -> Path:
        return Path(self.assignment.env.get("HOME") or Path.home())

    @property
    def earlier_totals(self) -> Usage:
        if self.assignment.conversation:
            return self.assignment.conversation.totals
        return Usage()

    def hub_address(self, seat: Seat) -> str:
        return hub_address(seat, self.assignment.task)

    async def look_up_quota(self) -> Quota | None:
        assignment = self.assignment
        self._check_login()
        if not self.STATUS_COMMAND or any(re.search(self.CHOOSES_AN_ACCOUNT, word) for word in self.own_arguments):
            return None
        # It would answer for the sign-in that it has stored, even where its tasks use a key.
        used = sign_in.find(assignment.agent.cli or "", assignment.env)
        if used.variable or used.is_a_key:
            return None
        if not used.stored and await self._is_signed_out():
            raise self._signed_out()
        return await self.ask_for_quota()

    async def _is_signed_out(self) -> bool:
        assignment = self.assignment
        command = self.STATUS_COMMAND
        said = await process.run(command, cwd=assignment.cwd, env=assignment.env, timeout=asking.ANSWER_SECONDS)
        return re.search(self.SIGNED_OUT, said.stdout.text + said.stderr.text) is not None

    def _signed_out(self) -> SecretError:
        agent = self.assignment.agent
        return SecretError(f"{agent.cli} is not signed in; run `junction login {agent.name}`")

    def _check_login(self) -> None:
        """In a new folder, each CLI fails in a way of its own, and none says what to do about it."""
        agent = self.assignment.agent
        if not (agent.cli and agent.login):
            return
        if sign_in.find(agent.cli, self.assignment.env).is_missing:
            raise self._signed_out()
        with suppress(OSError):  # Then the CLI will say what is wrong.
            files.make_folder(logins.folder_of(agent.cli, agent.login))

    async def work(self) -> str:
        self._check_login()
        await self.check_version()
        await self._check_sandbox()
        try:
            with scratch.folder() as self.folder:
                self.hook = SteeringHook(self.folder)
                with self.surroundings() as variables, self.reading_the_inbox(self._receive):
                    code = await self._converse(variables | self._install_verify())
        except OSError as error:
            raise process.StartError(f"cannot prepare {self.assignment.agent.cli}: {error}") from error
        answer = self.report.answer
        if answer is None:
            ending = process.describe_exit(code) if code else "stopped without finishing"
            evidence = (self.report.last_error, self._error_output.text, self._stray_output.text)
            raise AgentError(ending, *evidence, is_a_cli=True)
        if not answer.strip():
            raise AgentError("gave an empty answer")
        return answer

    async def _check_sandbox(self) -> None:
        assignment = self.assignment
        if assignment.access != "shell":
            return
        cause = await sandboxes.why_it_has_none(assignment.agent.cli or "", assignment.env)
        if cause:
            raise process.StartError(cause)

    def _install_verify(self) -> dict[str, str]:
        assignment = self.assignment
        if self.verify_command in (None, assignment.verify):
            return {}
        return verify.install(assignment.verify, assignment.cwd, self.folder, assignment.env)

    async def _converse(self, variables: dict[str, str]) -> int | None:
        """Run the CLI, and resume it for as long as there is steering that has not reached it while it ran."""
        stream = self.stream()
        prompt = self.assignment.prompt
        if self.assignment.verify:
            prompt = verify.notice(self.assignment.verify, self.verify_command) + prompt
        if self.assignment.seat:
            prompt = briefing(self.assignment.seat) + prompt
        while True:
            code = await self._run(stream, prompt, variables)
            self._pass_on(self.after_exit())
            self._steer()
            was_interrupted = code is None
            has_more_to_hear = self.hook.unheard and self.report.answer is not None
            if not (self.report.conversation and (was_interrupted or has_more_to_hear)):
                return code
            texts = self.hook.take_back()
            self._count_as_heard(texts)
            prompt = as_message(texts)
            self._pass_on([events.Ended(None)])
            self.assignment = replace(self.assignment, conversation=self.report.conversation)

    async def _run(self, stream: Stream, prompt: str, variables: dict[str, str]) -> int | None:
        """Returns the exit code, or None if the CLI was interrupted."""

        def read_error(line: str) -> None:
            self._error_output(f"{line}\n".encode())
            self._pass_on(stream.read_error(line))

        stdout = process.Lines(lambda line: self._pass_on(stream.read(line)))
        stderr = process.Lines(read_error)
        assignment = replace(self.assignment, env={**self.assignment.env, **variables})
        code = None
        async with launch(self.command(), assignment, self.emit, stdout, stderr) as child:
            self.begin(child, prompt)
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as self._interruption:
                    code = await child.wait()
            self._interruption = None
        stdout.flush()
        stderr.flush()
        return code

    def _pass_on(self, told: Iterable[events.AgentEvent]) -> None:
        for event in told:
            if isinstance(event, events.Unreadable) and not event.is_json:
                self._stray_output(f"{event.line}\n".encode())
            self.report.add(event)
            self.emit(event)
            if self.hook.unheard:
                self._steer()
                self._interrupt_if_due(event)
            self._pass_on(self.after_event(event))

    async def _receive(self, text: str) -> None:
        self.hook.unheard.append(text)
        self._steer()

    def _steer(self) -> None:
        self._count_as_heard(self.hook.exchange())

    def _count_as_heard(self, texts: list[str]) -> None:
        for text in texts:
            self.emit(events.Steered(text))
            self._pauses_missed = 0

    def _interrupt_if_due(self, event: events.AgentEvent) -> None:
        """Only between tool calls, so that none is left half done."""
        if not (self.hook.unheard and self.is_a_pause(event)):
            return
        self._pauses_missed += 1
        if self._pauses_missed > self.PAUSES_TO_HEAR_IN and self._interruption:
            self._interruption.reschedule(0)
            self._interruption = None


def settings_in(paths: Iterable[Path], key: str) -> dict[str, list[Any]]:
    """For each name under this key, its values in the CLI's own settings files. A broken file is passed over."""
    found: dict[str, list[Any]] = {}
    for path in paths:
        with suppress(OSError, ValueError, AttributeError):
            settings = JsonText(path.read_text(encoding="utf-8-sig")).value
            for name, value in settings.get(key, {}).items():
                found.setdefault(name, []).append(value)
    return found
