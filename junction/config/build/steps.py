"""From the fields of a recipe's steps to `Step`s, with the checks that the schema cannot make."""

from collections.abc import Callable
from dataclasses import replace

import jsonschema_rs

from junction.config.build import ordering
from junction.config.build import template_fields as read
from junction.config.build.references import Visible
from junction.config.build.settings import known_clis
from junction.config.read import schema
from junction.config.read.document import Field
from junction.config.recipe import (
    DIGEST_NAMES,
    Action,
    Approve,
    Branch,
    BroadcastMessage,
    BroadcastPrompt,
    Coordinate,
    Diff,
    Fail,
    Group,
    Handoff,
    Number,
    Returns,
    Run,
    Step,
    Stop,
    Task,
    Uses,
)
from junction.config.settings import Agent, Settings
from junction.text import suggestion

_HANDOFF_NAMES = ("output", "agent", "notes", *DIGEST_NAMES)
_KINDS = [option["required"][0] for option in schema.root()["$defs"]["step"]["oneOf"]]
_TASK_ONLY_KEYS = frozenset(schema.root()["$defs"]["task"]["properties"]) - {"cwd", "retries", "timeout", *_KINDS}
_RUN_ONLY_KEYS = frozenset({"env", "stdin"})
_KINDS_THAT_HOLD_STEPS = ("steps", "uses")
_KINDS_THAT_HOLD_TASKS = ("coordinate", "handoff", "broadcast")


class StepBuilder:
    """Builds the steps of one recipe, and notes on the way whether they have tasks and which agents they name."""

    def __init__(self, settings: Settings, uses: Callable[[Field, Visible], Uses]) -> None:
        # Validation needs no agent installed, so without a config any known CLI may be named.
        agents = settings.agents
        if not settings.declares_agents:
            agents = tuple(Agent(cli, cli=cli) for cli in known_clis())
        self._agents = {agent.name: agent for agent in agents}
        self._build_uses = uses
        self.has_tasks = False
        self.agents_named: list[str] = []

    def steps(self, field: Field, outer: Visible, prefix: str) -> tuple[Step, ...]:
        """Build a list of steps. One that has no id is named by the prefix and its position."""
        siblings = field.items()
        per_item = outer.per_item
        for sibling in siblings:
            per_item |= ordering.per_item_bits(sibling, outer.steps)
        order = ordering.order(siblings, outer.steps, outer.finished)
        steps = []
        for position, sibling in enumerate(siblings):
            waits_for, finished = order[position]
            before = replace(outer, finished=finished, per_item=per_item)
            steps.append(self._step(sibling, f"{prefix}-{position + 1}", waits_for, before))
        return tuple(steps)

    def _step(self, field: Field, default_id: str, waits_for: tuple[int, ...], before: Visible) -> Step:
        step_id = field.get("id", default_id)
        inside = _visible_inside(field, before)
        action = self._action(field, step_id, inside)
        timeout = None
        if not isinstance(action, Run | Task):
            timeout = read.duration(field["timeout"], inside)
        retries: Number = 0
        if isinstance(action, Run | Group | Uses):
            retries = read.number(field["retries"], inside, default=0)
        branch = _branch(field, before)
        return Step(
            id=step_id,
            action=action,
            waits_for=waits_for,
            condition=read.expression(field["if"], before),
            continue_on_error=field.get("continue_on_error", False),
            for_each=read.listing(field["for_each"], before),
            parallel=read.number(field["parallel"], before, default=1),
            until=read.expression(field["until"], inside),
            max_rounds=read.number(field["max_rounds"], before, default=1),
            cwd=read.template(field["cwd"], inside),
            timeout=timeout,
            retries=retries,
            always=field.get("always", False),
            branch=branch,
            worktree=isinstance(action, Group | Uses) and field.get("worktree", False) and not branch,
        )

    def _action(self, step: Field, step_id: str, visible: Visible) -> Action:
        kind = _kind_of(step)
        if kind is None:
            return Group(())
        _refuse_keys_of_other_kinds(step, kind)
        field = step[kind]
        retries = read.number(step["retries"], visible, default=Task.retries)
        match kind:
            case "run":
                return _run(step, visible)
            case "coordinate":
                return self._coordinate(field, visible, retries)
            case "handoff":
                return self._handoff(field, visible, retries)
            case "broadcast":
                return self._broadcast(field, visible, retries)
            case "approve":
                choices = tuple(read.template(choice, visible) or "" for choice in step["choices"].items())
                return Approve(read.template(field, visible) or "", choices)
            case "diff":
                _check_step_ids(field, visible)
                return Diff(field.value or "")
            case "fail":
                return Fail(read.template(field, visible) or "")
            case "stop":
                return Stop(read.template(field, visible) or "")
            case "uses":
                return self._uses(step, visible)
            case "steps":
                return Group(self.steps(field, visible, step_id))
        assert kind.startswith("prompt")
        return replace(self._task(step, visible, retries), cwd=None)

    def _uses(self, step: Field, visible: Visible) -> Uses:
        action = self._build_uses(step, visible)
        if action.recipe:
            self.has_tasks |= action.recipe.needs_agents
            self.agents_named += action.recipe.agents_named
        return action

    def _broadcast(self, field: Field, visible: Visible, retries: Number) -> BroadcastMessage | BroadcastPrompt:
        if "message" in field:
            other_keys = set(field.value) - {"message", "role"}
            field.refuse_keys(other_keys, "has no effect on a `message`")
            message = read.template(field["message"], visible) or ""
            return BroadcastMessage(message, field.get("role"))
        task = self._task(field, visible, retries)
        quorum = read.number(field["quorum"], visible, default=1)
        return BroadcastPrompt(task, quorum)

    def _coordinate(self, field: Field, visible: Visible, retries: Number) -> Coordinate:
        if field["coordinator"].get("returns") in ("text", "lines"):
            field["coordinator"].refuse_keys({"returns"}, "must be JSON for a coordinator")
        coordinator = self._coordinator_task(field["coordinator"], visible, retries)
        tasks = read.listing(field["tasks"], visible)
        workers = self._task(
            field["workers"],
            visible.with_names("task"),
            retries,
            default_role="worker",
            default_prompt="{{ task }}",
            owner=field,
        )
        count = read.number(field["workers"]["count"], visible, default=0) or None
        summary = self._coordinator_task(field["summary"], visible.with_names("results"), retries)
        return Coordinate(coordinator=coordinator, tasks=tasks, workers=workers, count=count, summary=summary)

    def _coordinator_task(self, field: Field, visible: Visible, retries: Number) -> Task | None:
        if not field:
            return None
        return self._task(field, visible, retries, default_role="coordinator")

    def _handoff(self, field: Field, visible: Visible, retries: Number) -> Handoff:
        sender: Task | str
        if isinstance(field["from"].value, dict):
            sender = self._task(field["from"], visible, retries, default_role="handover-sender")
        else:
            sender = read.template(field["from"], visible) or ""
        receiver = self._task(
            field["to"],
            visible,
            retries,
            default_role="handover-receiver",
            default_prompt="Carry on from this handover.",
            owner=field,
        )
        return Handoff(
            sender=sender,
            receiver=receiver,
            template=read.template_file(field["template"], visible.with_names(*_HANDOFF_NAMES)),
            path=read.template(field["path"], visible),
        )

    def _task(
        self,
        field: Field,
        visible: Visible,
        retries: Number,
        default_role: str | None = None,
        default_prompt: str = "",
        owner: Field | None = None,
    ) -> Task:
        """Build a task. `owner` is where a fault is reported if the task is left wholly to its defaults."""
        self.has_tasks = True
        if default_prompt and "prompt" in field:
            field.refuse_keys({"prompt_file"}, "cannot stand beside `prompt`; a task takes one of them")
        _check_step_ids(field["unlike"], visible)
        _check_step_ids(field["prefer_unlike"], visible)
        role = field.get("role", default_role)
        if "agent" in field:
            self._check_agents(field["agent"])
        else:
            place = field["role"] or field or owner
            if place:
                self._check_role(role, place)
        self._check_access(field, role)
        prompt = read.template(field["prompt"], visible) or read.template_file(field["prompt_file"], visible)
        return Task(
            prompt=prompt or default_prompt,
            agents=field["agent"].texts(),
            role=role,
            unlike=field["unlike"].texts(),
            prefer_unlike=field["prefer_unlike"].texts(),
            model=self._model(field["model"], visible),
            cwd=read.template(field["cwd"], visible),
            returns=_returns(field["returns"]),
            verify=read.command(field["verify"], visible),
            worktree=field.get("worktree", False) and "branch" not in field,
            remember=field.get("remember", False),
            retries=read.number(field["retries"], visible, default=retries),
            timeout=read.duration(field["timeout"], visible),
            idle_timeout=read.duration(field["idle_timeout"], visible),
            access=field.get("access"),
        )

    def _model(self, field: Field, visible: Visible) -> str | dict[str, str] | None:
        if not isinstance(field.value, dict):
            return read.template(field, visible)
        known = [*self._agents, *known_clis()]
        for name, entry in field.entries():
            if name not in known:
                entry.complain(f"`{name}` is neither an agent nor a CLI{suggestion(name, known)}", about_key=True)
        return {name: read.template(entry, visible) or "" for name, entry in field.entries()}

    def _check_role(self, role: str | None, place: Field) -> None:
        if any(agent.takes(role) for agent in self._agents.values()):
            return
        if not role:
            place.complain("no agent takes tasks; give one of them `cli`, `acp`, `run` or `peer`")
            return
        known_roles: set[str] = set()
        for agent in self._agents.values():
            known_roles.update(agent.roles or ())
        place.complain(f"no agent takes the role `{role}`{suggestion(role, sorted(known_roles))}")

    def _check_access(self, task: Field, role: str | None) -> None:
        access = task.get("access")
        named = task["agent"].texts()
        if named:
            candidates = [agent for agent in self._agents.values() if agent.name in named]
        else:
            candidates = [agent for agent in self._agents.values() if agent.takes(role)]
        if not candidates or not task.minds_slips:
            return
        if any(agent.may(access) for agent in candidates):
            return
        levels = ", ".join(f"{agent.name} has `{agent.access}`" for agent in candidates)
        message = f"a task cannot raise its agent's access ({levels}); set `access: {access}` on an agent"
        task["access"].complain(message)

    def _check_agents(self, field: Field) -> None:
        self.agents_named += field.texts()
        for name in field.items():
            if name.value not in self._agents:
                name.complain(f"unknown agent `{name.value}`{suggestion(name.value, self._agents)}")
            elif not self._agents[name.value].kind:
                name.complain(f"agent `{name.value}` cannot take a task; give it `cli`, `acp`, `run` or `peer`")


def _visible_inside(step: Field, before: Visible) -> Visible:
    """What the templates inside a step can see, given what is visible just before it."""
    inside = before
    if "for_each" in step:
        inside = inside.with_names("item")
    if "steps" in step or "until" in step:
        within = ordering.bits_within(step, before.steps)
        inside = replace(inside, per_item=inside.per_item & ~within)
        if "until" in step:
            inside = replace(inside.with_names("round"), finished=inside.finished | within)
    return inside


def _check_step_ids(field: Field, visible: Visible) -> None:
    for step_id in field.items():
        fault = visible.step_fault(step_id.value)
        if fault:
            step_id.complain(fault)


def _branch(step: Field, before: Visible) -> Branch | None:
    """Its name and base are needed before the work. Its message may tell of the work."""
    if "branch" not in step:
        step.refuse_keys({"commit", "base"}, "has an effect only beside `branch`")
        return None
    if "for_each" in step:
        before = before.with_names("item")
    within = ordering.bits_within(step, before.steps)
    after = replace(before, finished=before.finished | within, per_item=before.per_item & ~within)
    return Branch(
        name=read.template(step["branch"], before) or "",
        commit=read.template(step["commit"], after),
        base=read.template(step["base"], before),
    )


def _kind_of(step: Field) -> str | None:
    """The key that says what a step does, such as `run` or `prompt`."""
    for key in step.value:
        if key in _KINDS:
            return str(key)
    return None


def _refuse_keys_of_other_kinds(step: Field, kind: str) -> None:
    if kind != "run":
        step.refuse_keys(_RUN_ONLY_KEYS, "has an effect only on a `run` step")
    if kind != "uses":
        step.refuse_keys({"with"}, "has an effect only on a `uses` step")
    if kind != "approve":
        step.refuse_keys({"choices"}, "has an effect only on an `approve` step")
    if kind.startswith("prompt"):
        return
    task_keys = _TASK_ONLY_KEYS
    if kind in _KINDS_THAT_HOLD_STEPS:
        task_keys = task_keys - {"worktree"}
    else:
        step.refuse_keys({"branch"}, f"has no effect on a `{kind}` step; put the step into a group, under `steps`")
    if kind == "run":
        task_keys = task_keys - {"returns"}
    reason = f"has no effect on a `{kind}` step"
    if kind in _KINDS_THAT_HOLD_TASKS:
        reason += "; move it into the task that it is meant for"
    step.refuse_keys(task_keys, reason)


def _run(step: Field, visible: Visible) -> Run:
    return Run(
        command=read.command(step["run"], visible),
        env=read.variables(step["env"], visible),
        stdin=read.template(step["stdin"], visible) or "",
        returns=_returns(step["returns"]),
        timeout=read.duration(step["timeout"], visible),
    )


def _returns(field: Field) -> Returns:
    if not field:
        return "text"
    returns: Returns = field.value
    if isinstance(returns, dict):
        try:
            jsonschema_rs.validator_for(returns, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            reason = str(error).splitlines()[0]
            field.complain(f"`returns` is not a valid JSON Schema: {reason}")
    return returns
