// The top of a run's page: what has happened, and what the run needs of its user.

import { element } from "./dom.js";
import { commandLine, mark, prose, textBlock } from "./widgets.js";
import { count, duration, moment, number, spaced } from "./words.js";

const HEADLINES = {
  running: "Running",
  succeeded: "Succeeded",
  failed: "Failed",
  parked: "Parked",
  interrupted: "Interrupted",
  cancelled: "Cancelled",
};
const WHILE_IT_RUNS = "Answer in the run's terminal, or like this once it has parked.";

export function headline(board) {
  const failures = board.failures.length;
  const kinds = board.needs.map((need) => need.kind);
  if (board.status === "parked" && kinds.includes("approval")) return "Waiting for your approval";
  if (board.status === "parked" && kinds.includes("reset")) return "Parked until an agent is back";
  if (board.status === "succeeded" && failures) return `Finished, but ${number(failures)} failed`;
  if (board.status === "running" && failures) return `Running, and ${number(failures)} failed so far`;
  return HEADLINES[board.status] ?? board.status;
}

export function outcome(board) {
  let tone = board.status;
  if (board.status === "succeeded" && board.failures.length) tone = "mixed";
  const title = element("h2", mark(tone, board.status), headline(board));
  const reason = board.error && element("p.reason", prose(board.error.text.trim()));
  return element(`section.outcome.${tone}`, { id: "outcome" }, title, reason, facts(board));
}

function facts(board) {
  const takeovers = board.lanes.filter(wasTakenOver).length;
  const known = [
    ["Started", moment(board.began)],
    ["Time", duration(board.seconds)],
    ["Tasks", board.lanes.length && number(board.lanes.length)],
    ["Taken over", takeovers && count(takeovers, "task")],
    ["Tokens", board.usage?.tokens],
    ["Cost", board.usage?.cost],
  ];
  const pairs = known.filter(([, value]) => value);
  return element("dl", pairs.map(([name, value]) => element("div", element("dt", name), element("dd", value))));
}

export function wasTakenOver(lane) {
  return lane.turns.some((turn) => turn.agent !== lane.turns[0].agent);
}

export function needs(board) {
  if (!board.needs.length) return null;
  const parts = board.needs.map((need) => element("div.need", aboutNeed(need, board), need.commands.map(commandLine)));
  return element("section.card", { id: "needs", "aria-label": "What the run needs" }, parts);
}

function aboutNeed(need, board) {
  switch (need.kind) {
    case "approval":
      return [
        element("h2", "The step ", element("code.inline", need.name), " asks"),
        textBlock(need.question, null, "blockquote"),
        board.status === "running" && element("p.quiet", WHILE_IT_RUNS),
      ];
    case "wait":
      return explained(backAt(need), "The run waits for that, and then goes on by itself.");
    case "reset":
      if (!need.until) return explained(`${need.agent} is back`, "The run can go on now.");
      return explained(backAt(need), "Resume the run then. Finished work is not repeated.");
    case "retry":
      return explained("The failed work can be tried again", "What has succeeded is kept.");
    default:
      return explained("The run can go on", "Finished work is not repeated.");
  }
}

function backAt({ agent, rest, until }) {
  return `${agent} is back on ${moment(until)} (${spaced(rest)})`;
}

function explained(title, sentence) {
  return [element("h2", title), element("p.quiet", sentence)];
}
