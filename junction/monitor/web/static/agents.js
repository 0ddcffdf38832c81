// The agents: who is ready, how much of each account's quota is used, and what each has spent in the run.

import { element } from "./dom.js";
import { agentName, card, longList } from "./widgets.js";
import { count, joined, moment, spaced } from "./words.js";

const NEARLY_EMPTY_PERCENT = 80;

export function agentsCard(agents) {
  if (!agents.length) return null;
  return card("agents", "Agents", null, longList("agents", agents, { first: 12, draw: agentRow }));
}

function agentRow(agent) {
  let state = element("span.state.succeeded", "ready");
  if (agent.rest) state = element("span.state.parked", "resting");
  const head = element("div.head", agentName(agent.name), agent.active && element("span.quiet", "active"), state);
  const rest = agent.rest && element("p.parked", `${spaced(agent.rest)}, back on ${moment(agent.until)}`);
  const spent = agent.attempts && element("p.quiet", joined(count(agent.attempts, "attempt"), agent.usage));
  return element("div.account", head, rest, spent, quotaOf(agent));
}

function quotaOf({ quota }) {
  if (quota === undefined) return null;
  if (quota === null) return element("p.quiet", "quota unknown");
  return [
    quota.windows.map(usageWindow),
    quota.overage && element("p.parked", "further use is billed"),
    element("p.quiet", `read on ${moment(quota.read_at)}`),
  ];
}

function usageWindow({ name, model, used_percent: used, resets_at: resetsAt }) {
  const tone = used >= NEARLY_EMPTY_PERCENT ? "parked" : "running";
  const gone = element(`i.${tone}`, { style: `flex-grow: ${used}` });
  const left = element("i", { style: `flex-grow: ${100 - used}` });
  const title = element("span", `${joined(name, model)}: ${Math.round(used)}% used`);
  const reset = element("span.quiet", resetsAt ? `resets ${moment(resetsAt)}` : "reset unknown");
  return element("div.window", element("p", title, reset), element("span.meter", gone, left));
}
