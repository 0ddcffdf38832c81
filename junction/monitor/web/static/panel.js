// The panel with one step or piece of work. While it is open, it follows the run.

import { attemptChoice, drawAttempt } from "./attempt.js";
import { drawDiff } from "./diff.js";
import { byId, element, patch, redraw } from "./dom.js";
import { button, longList, mark, prose, textBlock, textOfWork, workRow } from "./widgets.js";
import { joined, number } from "./words.js";

const DIFF_EVERY_MS = 5000;

let panelSource;
// What the reader has opened, one from the other. The last is shown.
let views = [];

export function connectPanel(source) {
  panelSource = source;
  const dialog = byId("panel");
  dialog.onclose = () => {
    if (!dialog.open) views = [];
  };
  dialog.onclick = (event) => {
    if (event.target === dialog) dialog.close();
  };
  document.addEventListener("redraw", drawPanel);
}

// Without `attempt`, the panel shows the latest, and moves on to any that takes over.
export function openPanel(kind, id, attempt) {
  if (!byId("panel").open) views = [];
  views.push({ kind, id, chosen: attempt, isLong: false, loads: 0 });
  showView();
  followInPanel(true);
}

function goBack() {
  views.pop();
  showView();
  followInPanel(true);
}

function showView() {
  const dialog = byId("panel");
  dialog.replaceChildren();
  drawPanel();
  if (!dialog.open) dialog.showModal();
  byId("panel-title").focus();
}

// A transcript can grow although the run has no news.
export async function followInPanel(hasNews) {
  const view = views.at(-1);
  if (!view || !(hasNews || view.attempt?.outcome === "running")) return;
  const load = ++view.loads;
  const ask = (kind, id) => panelSource.ask(kind, id, view.isLong);
  const update = (news) => {
    if (load === view.loads) Object.assign(view, news);
    redraw();
  };
  try {
    const work = await ask(view.kind, view.id);
    const chosen = view.chosen ?? work.turns.at(-1)?.number;
    let attempt = null;
    if (chosen !== undefined) attempt = await ask("attempt", chosen);
    update({ work, attempt, problem: null });
    // The diff of work that is under way takes a scan of the workspace, so it is fetched less often.
    const period = work.status === "running" && Math.floor(Date.now() / DIFF_EVERY_MS);
    const state = joined(work.status, attempt?.outcome, view.isLong, period);
    if (work.diff && panelSource.hasDiffs && view.stateOfDiff !== state) {
      update({ diff: await ask("diff", work.diff), stateOfDiff: state });
    }
  } catch (error) {
    update({ problem: error.message });
  }
}

function drawPanel() {
  const view = views.at(-1);
  if (!view) return;
  const problem = view.problem && element("p.notice", { id: "panel-notice" }, prose(view.problem));
  const body = element("div.body", problem, view.work && panelBody(view));
  patch(byId("panel"), [panelHead(view), body]);
}

function panelHead({ id, work }) {
  const exit = work?.exit_code && `exit code ${work.exit_code}`;
  const title = element("h2", { id: "panel-title", tabindex: -1 }, work?.item || work?.name || id);
  const failures = work?.parts.filter((part) => part.status === "failed").length;
  const inside = failures && `${number(failures)} failed inside it`;
  const about = work && element("p.quiet", joined(work.item && work.name, work.status, inside, exit, work.branch));
  let tone = work?.status ?? "pending";
  if (tone === "succeeded" && failures) tone = "mixed";
  const back = views.length > 1 && button("Back", goBack);
  const close = button("Close", () => byId("panel").close());
  return element("header", mark(tone, work?.status), element("div.grow", title, about), back, close);
}

function panelBody(view) {
  const { work } = view;
  function showMore() {
    view.isLong = true;
    followInPanel(true);
  }
  const more = panelSource.canAskForMore() && !view.isLong && showMore;
  // Work that has succeeded has an error only to sum up its failed items, which are listed below.
  const error = !(work.status === "succeeded" && work.parts.length) && work.error;
  const sections = [
    panelSection("error", work.status === "parked" ? "Why it has parked" : "Error", textBlock(error, more)),
    panelSection("output", "Output", textBlock(work.output, more)),
    panelSection("parts", "Inside it", partsOf(view)),
    panelSection("attempts", "Attempts", attemptsOf(view, more)),
    changesOf(view, more),
  ];
  if (sections.some(Boolean)) return sections;
  return element("p.quiet", "It has no output.");
}

function panelSection(name, title, contents) {
  return contents && element("section", { id: `panel-${name}` }, element("h3", title), contents);
}

function partsOf({ kind, id, work }) {
  if (!work.parts.length) return null;
  const failedFirst = work.parts.toSorted((one, other) => (other.status === "failed") - (one.status === "failed"));
  const draw = (part) => workRow(part, () => openPanel("work", part.key));
  return longList(`parts-of-${kind}-${id}`, failedFirst, { first: 50, draw, textOf: textOfWork });
}

function attemptsOf(view, more) {
  if (!view.attempt) return null;
  function choose(attempt) {
    view.chosen = attempt;
    followInPanel(true);
  }
  return [attemptChoice(view.work.turns, view.attempt.number, choose), drawAttempt(view.attempt, view.work, more)];
}

function changesOf({ work, diff }, more) {
  if (!diff || !(diff.patch || work.turns.length || work.branch)) return null;
  let title = "Changes";
  if (diff.name !== work.name) title = ["Changes by ", element("code.inline", diff.name), " as a whole"];
  return panelSection("changes", title, drawDiff(diff, more));
}
