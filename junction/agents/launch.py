"""What all launched agents share."""

from collections.abc import Sequence

from junction import process
from junction.agents.driver import Assignment, Report
from junction.process.streams import Sink


async def launch(
    command: str | Sequence[str], assignment: Assignment, report: Report, stdout: Sink, stderr: Sink
) -> int:
    def noticed(sink: Sink) -> Sink:
        def take(chunk: bytes) -> None:
            report.heard()
            sink(chunk)

        return take

    env = {**assignment.env, "JUNCTION_AGENT": assignment.agent.name}
    if seat := assignment.seat:
        env |= {
            "JUNCTION_URL": seat.post.url,
            "JUNCTION_TOKEN": seat.token,
            "JUNCTION_ALIAS": seat.alias,
            "JUNCTION_ROLE": seat.role,
            "JUNCTION_RUNNER": seat.post.alias,
            "JUNCTION_COORDINATOR": seat.coordinator or "",
        }
        # A proxy cannot reach a hub on loopback, and must not be shown the token.
        bypass = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1", "localhost"]))
        if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in env) and "*" not in bypass.split(
            ","
        ):
            env |= {"no_proxy": bypass, "NO_PROXY": bypass}
    return await process.execute(
        command, cwd=assignment.cwd, env=env, stdin=assignment.prompt, stdout=noticed(stdout), stderr=noticed(stderr)
    )
