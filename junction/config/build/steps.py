"""From the fields of a recipe's steps to `Step`s, with the checks that the schema cannot make."""

from collections.abc import Callable
from dataclasses import replace

import jsonschema_rs

from junction.config.build import ordering, values
from junction.config.build import template_fields as read
from junction.config.build.references import Visible
from junction.config.build.settings import known_clis
from junction.config.read import schema
from junction.config.read.document import Field
from junction.config.recipe import (
    Action,
    Approve,
    BroadcastMessage,
    BroadcastPrompt,
    Coordinate,
    Group,
    Handoff,
    Number,
    Returns,
    Run,
    Step,
    Task,
    Uses,
)
from junction.config.settings import Agent, Command, Settings
from junction.text import suggestion

_HANDOFF_NAMES = ("output", "agent", "notes")
_KINDS = [option["required"][0] for option in schema.root()["$defs"]["step"]["oneOf"]]
_TASK_ONLY_KEYS = frozenset(schema.root()["$defs"]["task"]["properties"]) - {"cwd", "retries", "timeout", *_KINDS}
_RUN_ONLY_KEYS = frozenset({"env", "stdin"})


class StepBuilder:
    def __init__(self, settings: Settings, uses: Callable[[Field, Visible], Uses]) -> None:
        # Validation needs no agent installed, so without a config any known CLI may be named.
        agents = settings.agents if settings.declares_agents else [Agent(cli, cli=cli) for cli in known_clis()]
        self._agents = {agent.name: agent for agent in agents}
        self._uses = uses
        self.has_tasks = False
        self.agents_named: list[str] = []

    def steps(self, field: Field, outer: Visible, prefix: str) -> tuple[Step, ...]:
        siblings = field.items()
        per_item = outer.per_item
        for sibling in siblings:
            per_item |= ordering.per_item_bits(sibling, outer.steps)
        return tuple(
            self._step(
                step, f"{prefix}-{position + 1}", waits_for, replace(outer, finished=finished, per_item=per_item)
            )
            for position, (step, (waits_for, finished)) in enumerate(
                zip(siblings, ordering.order(siblings, outer.steps, outer.finished), strict=True)
            )
        )

    def _step(self, field: Field, default_id: str, waits_for: tuple[int, ...], before: Visible) -> Step:
        step_id = field.get("id", default_id)
        inside = before.with_names("item") if "for_each" in field else before
        if "steps" in field or "until" in field:
            within = ordering.bits_within(field, before.steps)
            inside = replace(inside, per_item=inside.per_item & ~within)
            if "until" in field:
                inside = replace(inside.with_names("round"), finished=inside.finished | within)
        action = self._action(field, step_id, inside)
        return Step(
            id=step_id,
            action=action,
            waits_for=waits_for,
            condition=read.expression(field["if"], before),
            continue_on_error=field.get("continue_on_error", False),
            for_each=read.listing(field["for_each"], before),
            parallel=read.number(field["parallel"], before, 1),
            until=read.expression(field["until"], inside),
            max_rounds=read.number(field["max_rounds"], before, 1),
            cwd=read.template(field["cwd"], inside),
            timeout=None if isinstance(action, Run | Task) else read.duration(field["timeout"], inside),
            retries=read.number(field["retries"], inside, 0) if isinstance(action, Run | Group | Uses) else 0,
        )

    def _action(self, step: Field, step_id: str, visible: Visible) -> Action:
        kind = next((key for key in step.value if key in _KINDS), None)
        if kind is None:
            return Group(())
        if kind != "run":
            step.refuse_keys(_RUN_ONLY_KEYS, "has an effect only on a `run` step")
        if kind != "uses":
            step.refuse_keys({"with"}, "has an effect only on a `uses` step")
        if not kind.startswith("prompt"):
            inner = (
                "; move it into the task that it is meant for" if kind in ("coordinate", "handoff", "broadcast") else ""
            )
            step.refuse_keys(
                _TASK_ONLY_KEYS - ({"returns"} if kind == "run" else set()), f"has no effect on a `{kind}` step{inner}"
            )
        field, retries = step[kind], read.number(step["retries"], visible, Task.retries)
        match kind:
            case "run":
                return _run(step, visible)
            case "coordinate":
                return self._coordinate(field, visible, retries)
            case "handoff":
                return self._handoff(field, visible, retries)
            case "broadcast" if "message" in field:
                field.refuse_keys(set(field.value) - {"message", "role"}, "has no effect on a `message`")
                return BroadcastMessage(read.template(field["message"], visible) or "", field.get("role"))
            case "broadcast":
                return BroadcastPrompt(self._task(field, visible, retries), read.number(field["quorum"], visible, 1))
            case "approve":
                return Approve(read.template(field, visible) or "")
            case "uses":
                action = self._uses(step, visible)
                self.has_tasks |= bool(action.recipe and action.recipe.needs_agents)
                self.agents_named += action.recipe.agents_named if action.recipe else ()
                return action
            case "steps":
                return Group(self.steps(field, visible, step_id))
        assert kind.startswith("prompt")
        return replace(self._task(step, visible, retries), cwd=None)

    def _coordinate(self, field: Field, visible: Visible, retries: Number) -> Coordinate:
        def led(key: str, sees: Visible) -> Task | None:
            return self._task(field[key], sees, retries, "coordinator") if field[key] else None

        field["coordinator"].refuse_keys(
            {"returns"} if field["coordinator"].get("returns") in ("text", "lines") else set(),
            "must be JSON for a coordinator",
        )
        return Coordinate(
            coordinator=led("coordinator", visible),
            tasks=read.listing(field["tasks"], visible),
            workers=self._task(field["workers"], visible.with_names("task"), retries, "worker", "{{ task }}", field),
            count=read.number(field["workers"]["count"], visible, 0) or None,
            summary=led("summary", visible.with_names("results")),
        )

    def _handoff(self, field: Field, visible: Visible, retries: Number) -> Handoff:
        sender = field["from"]
        return Handoff(
            sender=self._task(sender, visible, retries, "handover-sender")
            if isinstance(sender.value, dict)
            else read.template(sender, visible) or "",
            receiver=self._task(
                field["to"], visible, retries, "handover-receiver", "Carry on from this handover.", field
            ),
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
        """`owner` is where a fault is reported if the task is left wholly to its defaults."""
        self.has_tasks = True
        if default_prompt and "prompt" in field:
            field.refuse_keys({"prompt_file"}, "cannot stand beside `prompt`; a task takes one of them")
        for step_id in field["unlike"].items():
            if fault := visible.step_fault(step_id.value):
                step_id.complain(fault)
        role = field.get("role", default_role)
        if "agent" in field:
            self._check_agents(field["agent"])
        elif (place := field["role"] or field or owner) and not any(a.takes(role) for a in self._agents.values()):
            roles = sorted({name for agent in self._agents.values() for name in agent.roles or ()})
            wanted = (
                f"the role `{role}`{suggestion(role, roles)}"
                if role
                else "tasks; give one of them `cli`, `run` or `peer`"
            )
            place.complain(f"no agent takes {wanted}")
        self._check_access(field, role)
        prompt = read.template(field["prompt"], visible) or read.template_file(field["prompt_file"], visible)
        return Task(
            prompt=prompt or default_prompt,
            agents=field["agent"].texts(),
            role=role,
            unlike=field["unlike"].texts(),
            cwd=read.template(field["cwd"], visible),
            returns=_returns(field["returns"]),
            verify=_command(field["verify"], visible),
            worktree=field.get("worktree", False),
            retries=read.number(field["retries"], visible, retries),
            timeout=read.duration(field["timeout"], visible),
            idle_timeout=read.duration(field["idle_timeout"], visible),
            access=field.get("access"),
        )

    def _check_access(self, task: Field, role: str | None) -> None:
        access, named = task.get("access"), task["agent"].texts()
        able = [agent for name, agent in self._agents.items() if name in named or (not named and agent.takes(role))]
        if able and task.minds_slips and not any(agent.may(access) for agent in able):
            levels = ", ".join(f"{agent.name} has `{agent.access}`" for agent in able)
            task["access"].complain(
                f"a task cannot raise its agent's access ({levels}); set `access: {access}` on an agent"
            )

    def _check_agents(self, field: Field) -> None:
        self.agents_named += field.texts()
        for name in field.items():
            if name.value not in self._agents:
                name.complain(f"unknown agent `{name.value}`{suggestion(name.value, self._agents)}")
            elif not self._agents[name.value].kind:
                name.complain(f"agent `{name.value}` cannot take a task; give it `cli`, `run` or `peer`")


def _run(step: Field, visible: Visible) -> Run:
    return Run(
        command=_command(step["run"], visible),
        env={name: values.variable(name, read.template(value, visible)) for name, value in step["env"].entries()},
        stdin=read.template(step["stdin"], visible) or "",
        returns=_returns(step["returns"]),
        timeout=read.duration(step["timeout"], visible),
    )


def _command(field: Field, visible: Visible) -> Command:
    return values.command(field, lambda item: read.template(item, visible) or "")


def _returns(field: Field) -> Returns:
    if isinstance(field.value, dict):
        try:
            jsonschema_rs.validator_for(field.value, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            field.complain(f"`returns` is not a valid JSON Schema: {str(error).splitlines()[0]}")
    returns: Returns = field.value if field else "text"
    return returns
