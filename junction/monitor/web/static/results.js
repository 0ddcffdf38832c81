// What has come of a run: its failures, remarks, output, branches and steps.

import { element } from "./dom.js";
import { openPanel } from "./panel.js";
import { agentName, card, longList, mark, prose, textBlock, textOfWork, workRow } from "./widgets.js";
import { count, duration, joined, number } from "./words.js";

const TALLIED = ["succeeded", "skipped", "failed", "parked", "interrupted", "running"];
const TILES_FROM = 13;

export function failuresCard({ failures }) {
  if (!failures.length) return null;
  const draw = (work) => workRow(work, () => openPanel("work", work.key));
  const rows = longList("failures", failures, { first: 10, draw, textOf: textOfWork });
  return card("failures", `${number(failures.length)} failed`, null, rows);
}

export function remarksCard({ remarks }) {
  if (!remarks.length) return null;
  const draw = (text) => element("p.remark", prose(text));
  return card("remarks", "Worth knowing", null, longList("remarks", remarks, { first: 5, draw }));
}

export function outputCard(output, more) {
  return output && card("output", "Output", null, textBlock(output, more));
}

export function branchesCard({ branches }) {
  if (!branches.length) return null;
  const textOf = (work) => `${work.branch} ${textOfWork(work)}`;
  const rows = longList("branches", branches, { first: 20, draw: branchRow, textOf });
  return card("branches", "Branches", `${number(branches.length)} delivered`, rows);
}

function branchRow(work) {
  let origin = work.name;
  if (!work.branch.includes(work.item)) origin = work.item;
  const title = element("span.title", element("code", work.branch), element("span.key", origin));
  const size = element(
    "span.figure",
    `${count(work.files, "file")} `,
    element("span.added", `+${number(work.added)} `),
    element("span.removed", `−${number(work.removed)}`),
  );
  const agents = element("span.agents", work.agents.map(agentName));
  const onclick = () => openPanel("work", work.key);
  return element("button.row", { type: "button", onclick }, element("span.grow", title), agents, size);
}

export function stepsCard({ steps, seconds, steps_timed_at: timedAt }) {
  const done = steps.filter((step) => ["succeeded", "skipped", "failed"].includes(step.status)).length;
  const textOf = (step) => [step.label, statusOf(step), step.error].join(" ");
  // Among many steps, one that has nothing more to tell is a small tile.
  const draw = (step) => stepRow(withTimeSince(step, seconds - timedAt), steps.length >= TILES_FROM);
  const rows = longList("steps", steps, { first: 200, draw, textOf });
  return card("steps", "Steps", `${number(done)} of ${number(steps.length)} ended`, rows);
}

// The steps are sent only when the run has news, but the time of one that is running goes on.
function withTimeSince(step, seconds) {
  if (step.status !== "running") return step;
  return { ...step, seconds: step.seconds + Math.max(0, seconds) };
}

// A step may have succeeded although some of its items have not.
function statusOf(step) {
  if (step.tally?.running) return "running";
  const hasEnded = ["succeeded", "failed"].includes(step.status);
  if (hasEnded && step.tally?.failed && step.tally.succeeded) return "partly failed";
  return step.status;
}

function stepRow(step, mayBeATile) {
  const status = statusOf(step);
  const sign = mark(status.replace("partly failed", "mixed"), status);
  const title = element("span.title", element("b", step.label));
  const hasRun = !["pending", "skipped"].includes(step.status);
  const time = element("span.figure.time", hasRun ? duration(step.seconds) : step.status);
  const attributes = { type: "button", onclick: () => openPanel("step", step.label) };
  if (mayBeATile && !step.tally && !step.error && !step.agents.length) {
    return element("button.row.tile", attributes, { title: step.label }, sign, title, step.seconds >= 1 && time);
  }
  const error = step.error && element("span.detail", prose(step.error));
  const agents = element("span.agents", step.agents.map(agentName));
  return element("button.row", attributes, sign, element("span.grow", title, error, tally(step.tally)), agents, time);
}

function tally(amounts) {
  if (!amounts) return null;
  const total = Object.values(amounts).reduce((sum, amount) => sum + amount, 0);
  const present = TALLIED.filter((status) => amounts[status]);
  const shares = present.map((status) => element(`i.${status}`, { style: `flex-grow: ${amounts[status]}` }));
  const rest = amounts.pending && element("i", { style: `flex-grow: ${amounts.pending}` });
  const others = present.filter((status) => status !== "succeeded");
  const words = joined(
    `${number(amounts.succeeded ?? 0)} of ${number(total)} succeeded`,
    ...others.map((status) => `${number(amounts[status])} ${status}`),
  );
  return element("span.tally", element("span.meter", shares, rest), element("span.quiet", words));
}
