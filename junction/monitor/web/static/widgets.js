// The pieces that several parts of the page are made of.

import { announce, clean, element, redraw } from "./dom.js";
import { number } from "./words.js";

const SIGNS = {
  succeeded: "✓",
  failed: "✕",
  mixed: "!",
  parked: "II",
  waiting: "II",
  interrupted: "■",
  cancelled: "■",
  unreadable: "?",
  skipped: "–",
};
const AGENT_COLOURS = 6;
const COPIED_MS = 1500;

const colours = new Map();
let copiedLine = null;

export function colourOf(agent) {
  if (!colours.has(agent)) colours.set(agent, `colour-${colours.size % AGENT_COLOURS}`);
  return colours.get(agent);
}

export function agentName(agent) {
  return element(`span.agent.${colourOf(agent)}`, agent);
}

// A status is told by a sign and a name, and never by its colour alone.
export function mark(status, name = status) {
  return element("span", { class: `mark ${status}`, role: "img", "aria-label": name, title: name }, SIGNS[status]);
}

export function card(id, title, aside, ...contents) {
  const head = element("header", element("h2", { id: `${id}-title` }, title), aside && element("span.quiet", aside));
  return element("section.card", { id, "aria-labelledby": `${id}-title` }, head, contents);
}

export function masthead(title, ...aside) {
  document.title = `${clean(title)} · junction`;
  return element("header.masthead", { id: "masthead" }, element("span.brand", "junction"), element("h1", title), aside);
}

// Junction's messages set commands and keys in backticks.
export function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? element("code.inline", part) : part));
}

export function notice(text) {
  return text && element("p.notice", { id: "notice", role: "status" }, prose(text));
}

export function button(label, onclick) {
  return element("button.plain", { type: "button", onclick }, label);
}

// `more` fetches the rest of a text that was cut. It is null where there is nobody to ask.
export function textBlock(value, more, selector = "pre") {
  if (!value) return null;
  return [element(selector, { tabindex: 0 }, value.text.trimEnd()), cutNote(value.is_cut, more)];
}

export function cutNote(isCut, more) {
  if (!isCut) return null;
  if (more) return element("p.more", button("Show more of it", more));
  return element("p.more.quiet", prose("This is cut short. `junction logs --full` and `junction diff` have more."));
}

export function commandLine({ label, line }) {
  const copy = element("button.plain", { type: "button", "aria-label": `Copy: ${label}` });
  copy.append(line === copiedLine ? "Copied" : "Copy");
  copy.onclick = (event) => copyCommand(line, event.currentTarget.previousSibling);
  // A line must not break after the dashes of an option.
  const words = line.split(/( +)/).map((part) => (part.startsWith("-") ? element("span.option", part) : part));
  return element("div.command", element("span.label", label), element("code", words), copy);
}

async function copyCommand(line, code) {
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // A page that is not trusted with the clipboard can still select the text.
    getSelection().selectAllChildren(code);
    announce("The command is selected.");
    return;
  }
  copiedLine = line;
  announce("The command is copied.");
  redraw();
  setTimeout(() => {
    copiedLine = null;
    redraw();
  }, COPIED_MS);
}

// The state of each long list, by its id.
const listStates = new Map();
const FURTHER_ROWS = 500;
const SEARCHABLE_FROM = 25;

// Draws the first rows and a button for more. With `textOf`, a long list can be searched.
export function longList(id, rows, { first, draw, textOf, head }) {
  if (!listStates.has(id)) listStates.set(id, { shown: first, query: "" });
  const state = listStates.get(id);
  const isSearchable = textOf && rows.length >= SEARCHABLE_FROM;
  let matching = rows;
  if (isSearchable && state.query) {
    matching = rows.filter((row) => textOf(row).toLowerCase().includes(state.query.toLowerCase()));
  }
  const items = matching.slice(0, state.shown).map((row) => element("li", draw(row)));
  return [
    isSearchable && searchField(id, state),
    head,
    element("ul.rows", { id: `${id}-rows` }, items),
    matching.length === 0 && element("p.quiet", "Nothing matches."),
    moreRows(state, matching.length - items.length),
  ];
}

function searchField(id, state) {
  function search(event) {
    state.query = event.target.value;
    redraw();
  }
  const words = { placeholder: "Filter by name, status or error", "aria-label": "Filter" };
  return element("input", { id: `${id}-filter`, type: "search", value: state.query, oninput: search }, words);
}

function moreRows(state, hidden) {
  if (hidden <= 0) return null;
  function showMore() {
    state.shown += FURTHER_ROWS;
    redraw();
  }
  let label = `Show ${number(hidden)} more`;
  if (hidden > FURTHER_ROWS) label = `Show ${FURTHER_ROWS} more of ${number(hidden)}`;
  return element("p.more", button(label, showMore));
}

export function textOfWork(work) {
  return [work.name, work.item, work.status, work.error].join(" ");
}

// One piece of work in a list: its item if it has one, its key, and its error.
export function workRow(work, onclick) {
  const key = work.item && element("span.key", work.name);
  const title = element("span.title", element("b", work.item || work.name), key);
  const error = work.error && element("span.detail", work.error);
  return element("button.row", { type: "button", onclick }, mark(work.status), element("span.grow", title, error));
}
