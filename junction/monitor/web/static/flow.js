// Who has sent how many messages to whom: a picture while that is legible, and always a list.

import { element, shape } from "./dom.js";
import { card, longList } from "./widgets.js";
import { number } from "./words.js";

const MOST_NODES = 60;
const RADIUS = 150;
const LABEL_GAP = 12;
const LABEL_LENGTH = 18;
const LEVEL_LABELS_UP_TO = 10;

// Each flow is [from, to, messages], the latest last. `idle` names those who may not have talked yet.
export function flowCard(flows, idle = []) {
  const names = [...new Set([...flows.flatMap(([from, to]) => [from, to]), ...idle])].sort();
  const total = flows.reduce((sum, [, , messages]) => sum + messages, 0);
  if (!total) return card("flow", "Messages", null, element("p.quiet", "Nobody has sent a message yet."));
  const textOf = ([from, to]) => `${from} ${to}`;
  const list = longList("flow", flows.toReversed(), { first: 8, draw: flowRow, textOf });
  const isWorthAPicture = names.length > 2 && names.length <= MOST_NODES;
  return card("flow", "Messages", `${number(total)} in all`, isWorthAPicture && picture(flows, names), list);
}

function flowRow([from, to, messages]) {
  return element("div.row", element("span.grow", `${from} → ${to}`), element("span.figure", number(messages)));
}

function picture(flows, names) {
  const angles = new Map(names.map((name, index) => [name, Math.PI + (2 * Math.PI * index) / names.length]));
  const edges = flows.filter(([from, to]) => from !== to).map((flow) => edge(flow, angles));
  const isCrowded = names.length > LEVEL_LABELS_UP_TO;
  const nodes = names.map((name) => peerNode(name, angles.get(name), isCrowded));
  const viewBox = isCrowded ? "-290 -270 580 540" : "-290 -180 580 360";
  return shape("svg", { viewBox, role: "img", "aria-label": "The list below, as a picture" }, edges, nodes);
}

function onTheRing(angle, radius = RADIUS) {
  return { x: radius * Math.cos(angle), y: radius * Math.sin(angle) };
}

function edge([from, to, messages], angles) {
  const start = onTheRing(angles.get(from));
  const end = onTheRing(angles.get(to));
  const way = { x: end.x - start.x, y: end.y - start.y };
  // Bent to one side, so that a reply has a line of its own.
  const bend = { x: (start.x + end.x) / 3 + way.y / 8, y: (start.y + end.y) / 3 - way.x / 8 };
  const middle = { x: (start.x + end.x) / 4 + bend.x / 2, y: (start.y + end.y) / 4 + bend.y / 2 };
  const heading = degrees(Math.atan2(way.y, way.x));
  const width = Math.min(4, 1 + Math.log2(messages) / 2);
  return shape(
    "g.edge",
    shape("title", `${from} → ${to}: ${messages}`),
    shape("path", { d: `M${start.x} ${start.y}Q${bend.x} ${bend.y} ${end.x} ${end.y}`, "stroke-width": width }),
    shape("polygon", { points: "-5,-4 5,0 -5,4", transform: `translate(${middle.x} ${middle.y}) rotate(${heading})` }),
  );
}

function peerNode(name, angle, isCrowded) {
  const centre = onTheRing(angle);
  const place = onTheRing(angle, RADIUS + LABEL_GAP);
  const isLeft = centre.x < 0;
  let turn = 0;
  if (isCrowded) turn = degrees(isLeft ? angle + Math.PI : angle);
  let label = name;
  if (name.length > LABEL_LENGTH) label = `…${name.slice(1 - LABEL_LENGTH)}`;
  const transform = `translate(${place.x} ${place.y}) rotate(${turn})`;
  const placing = { transform, "text-anchor": isLeft ? "end" : "start" };
  return shape("g.node", shape("circle", { cx: centre.x, cy: centre.y, r: 5 }), shape("text", placing, label));
}

function degrees(radians) {
  return (radians * 180) / Math.PI;
}
