// One attempt in the panel: what the agent was told, what it did, and how that ended.

import { element } from "./dom.js";
import { agentName, cutNote, mark, textBlock } from "./widgets.js";
import { count, duration, joined, spaced } from "./words.js";

const STATUS_OF_OUTCOME = { ok: "succeeded", running: "running", interrupted: "interrupted" };
const RECORD_NAMES = {
  said: "Said",
  thought: "Thought",
  plan: "Plan",
  printed: "Printed",
  stderr: "Stderr",
  steered: "Steered",
};

export function attemptChoice(turns, chosen, choose) {
  const buttons = turns.map((turn) => {
    const attributes = { type: "button", "aria-pressed": turn.number === chosen, onclick: () => choose(turn.number) };
    const status = STATUS_OF_OUTCOME[turn.outcome] ?? "failed";
    const how = element("span.quiet", spaced(turn.outcome));
    return element("button.plain.choice", attributes, mark(status), agentName(turn.agent), how);
  });
  return element("div.choices", { role: "group", "aria-label": "Attempts" }, buttons);
}

export function drawAttempt(attempt, work, more) {
  const time = attempt.end !== null && `took ${duration(attempt.end - attempt.start)}`;
  const isTheOutput = attempt.last_words?.text.trim() === work.output?.text.trim();
  const lastWords = !isTheOutput && attempt.last_words;
  const nameOfLastWords = attempt.outcome === "ok" ? "Answer" : "Last words";
  return element(
    "div",
    { id: `attempt-${attempt.number}`, class: "attempt" },
    element("p.quiet.spent", joined(time, attempt.usage)),
    fold("reason", "Why it stopped", textBlock(attempt.reason, more), true),
    fold("handover", "Handover", textBlock(attempt.handover, more), false),
    fold("prompt", "Prompt", textBlock(attempt.prompt, more), false),
    fold("transcript", "Transcript", transcript(attempt, more), true),
    fold("answer", nameOfLastWords, textBlock(lastWords, more), !attempt.records.length),
  );
}

function fold(id, title, contents, isOpen) {
  return contents && element("details.fold", { id }, isOpen && { open: "" }, element("summary", title), contents);
}

function transcript({ records, earlier_records: earlier }, more) {
  if (!records.length) return null;
  const isCut = earlier > 0 || records.some((record) => record.text?.is_cut || record.arguments?.is_cut);
  const rows = records.map((record, index) => element("li", { id: `record-${earlier + index}` }, drawRecord(record)));
  const gap = earlier > 0 && element("p.quiet", `Left out at the start: ${count(earlier, "record")}.`);
  return [gap, element("ol.transcript", rows), cutNote(isCut, more)];
}

function drawRecord(record) {
  if (record.kind !== "call") {
    const words = element(`div.words.${record.kind}`, record.text?.text.trimEnd());
    return [element("span.kind", RECORD_NAMES[record.kind]), words];
  }
  const line = element(record.has_failed ? "code.failed" : "code", record.line);
  const texts = [record.arguments, record.text].filter(Boolean);
  const blocks = texts.map((value) => element("pre", { tabindex: 0 }, value.text.trimEnd()));
  if (!blocks.length) return [element("span.kind", "Tool"), line];
  return [element("span.kind", "Tool"), element("details", element("summary", line), blocks)];
}
