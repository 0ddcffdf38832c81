// The page of a lasting hub: its peers, the flow of messages between them, and the agents.

import { agentsCard } from "./agents.js";
import { announce, byId, element, patch, redraw } from "./dom.js";
import { flowCard } from "./flow.js";
import { card, commandLine, longList, mark, masthead } from "./widgets.js";
import { count, duration, joined, moment, number } from "./words.js";

const POLL_MS = 1000;
const PATIENCE_MS = 3000;

const hub = { status: null, flows: [], agents: [], heardAt: null, problem: null };

async function get(path) {
  const reply = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const body = await reply.json();
  if (!reply.ok) throw new RangeError(body.error);
  return body;
}

async function poll() {
  try {
    const [status, flows, agents] = await Promise.all(["status", "flows", "agents"].map(get));
    Object.assign(hub, { status, flows, agents, heardAt: Date.now() / 1000, problem: null });
  } catch (error) {
    hub.problem = error instanceof RangeError ? error.message : "It has stopped, or it is stalled.";
  }
  redraw();
  setTimeout(poll, POLL_MS);
}

function drawHub() {
  const peers = hub.status?.peers ?? [];
  const story = [hubOutcome(), hub.status && [peersCard(peers), flowCard(hub.flows, peers.map((peer) => peer.alias))]];
  const columns = element("div.columns", element("main", story), element("aside", agentsCard(hub.agents)));
  patch(byId("page"), [masthead("hub", element("code.quiet", location.host)), columns]);
}

function hubOutcome() {
  let tone = "succeeded";
  let title = "The hub is running";
  let words = "";
  if (hub.problem) {
    tone = "failed";
    title = "The hub is not answering";
    words = hub.problem;
    if (hub.heardAt) words += ` This is how it was on ${moment(hub.heardAt)}.`;
  } else {
    words = joined(count(hub.status.activePeers, "peer"), `up for ${duration(hub.status.uptime)}`);
  }
  announce(title);
  const heading = element("h2", mark(tone, title), title);
  return element(`section.outcome.${tone}`, { id: "outcome" }, heading, element("p.reason", words));
}

function peersCard(peers) {
  if (!peers.length) {
    const hint = commandLine({ label: "Connect one", line: "junction setup claude" });
    return card("peers", "Peers", null, element("p.quiet", "No agent is connected."), hint);
  }
  const textOf = ({ alias, context }) => [alias, ...Object.values(context)].join(" ");
  return card("peers", "Peers", number(peers.length), longList("peers", peers, { first: 100, draw: peerRow, textOf }));
}

function peerRow({ alias, context, inboxSize }) {
  const about = element("span.key", joined(context.role, context.repo, context.task));
  const title = element("span.title", element("b", alias), about);
  const unread = inboxSize > 0 && element("span.figure", `${number(inboxSize)} unread`);
  return element("div.row", element("span.grow", title), unread);
}

document.addEventListener("redraw", drawHub);
poll();
