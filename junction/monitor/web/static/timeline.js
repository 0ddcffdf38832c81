// Who worked when: one lane for each task, and one bar for each attempt.

import { element } from "./dom.js";
import { wasTakenOver } from "./outcome.js";
import { openPanel } from "./panel.js";
import { card, colourOf, longList, mark, textOfWork } from "./widgets.js";
import { count, duration, joined, spaced } from "./words.js";

const FIRST_LANES = 20;
const TICKS = [0, 0.25, 0.5, 0.75, 1];
const SHORTEST_SPAN = 0.001;

export function timelineCard({ lanes, seconds }) {
  if (!lanes.length) return null;
  const span = Math.max(seconds, SHORTEST_SPAN);
  const ticks = TICKS.map((share) => element("span", duration(span * share)));
  const head = element("div.lane.axis", { "aria-hidden": true }, element("span"), element("div.track", ticks));
  let ordered = lanes;
  let aside = count(lanes.length, "task");
  if (lanes.length > FIRST_LANES) {
    ordered = lanes.toSorted((one, other) => urgency(other) - urgency(one));
    aside += ", those that are running or had trouble first";
  }
  const draw = (lane) => drawLane(lane, span);
  const rows = longList("timeline", ordered, { first: FIRST_LANES, draw, textOf: textOfLane, head });
  return card("timeline", "Timeline", aside, rows);
}

function urgency(lane) {
  if (lane.status === "running") return 3;
  if (lane.status !== "succeeded") return 2;
  return Number(lane.turns.length > 1);
}

function textOfLane(lane) {
  const turns = lane.turns.map((turn) => `${turn.agent} ${turn.outcome}`);
  return [textOfWork(lane), ...turns, wasTakenOver(lane) ? "taken over" : ""].join(" ");
}

function drawLane(lane, span) {
  const takeover = wasTakenOver(lane) && `${spaced(lane.turns[0].outcome)}, taken over`;
  const below = element("small", joined(lane.item && lane.name, takeover, lane.activity));
  const words = element("span.grow", element("b", lane.item || lane.name), below);
  const title = joined(lane.item, lane.name, lane.activity);
  const open = { type: "button", title, onclick: () => openPanel("work", lane.key) };
  const name = element("button.name", open, mark(lane.status), words);
  const bars = lane.turns.map((turn, index) => drawBar(lane, turn, lane.turns[index - 1], span));
  return element(takeover ? "div.lane.takeover" : "div.lane", name, element("div.track", bars));
}

function drawBar(lane, turn, earlier, span) {
  const isBad = !["ok", "running"].includes(turn.outcome);
  let label = turn.agent;
  if (earlier && earlier.agent !== turn.agent) label = `↳ ${label}`;
  if (isBad) label += ` ✕ ${spaced(turn.outcome)}`;
  const end = turn.end ?? span;
  const attributes = {
    type: "button",
    title: label,
    // The lane's name is the stop for the keyboard, and its panel leads to each attempt.
    tabindex: -1,
    style: `--start: ${turn.start / span}; --length: ${(end - turn.start) / span}`,
    onclick: () => openPanel("work", lane.key, turn.number),
  };
  const look = isBad ? "bad" : turn.outcome;
  return element(`button.bar.${colourOf(turn.agent)}.${look}`, attributes, element("span", label));
}
