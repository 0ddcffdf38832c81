// The page of a run that is served. It follows the run until the server ends, and then keeps the last state.

import { redraw } from "./dom.js";
import { connectPanel, followInPanel } from "./panel.js";
import { drawRun } from "./run.js";
import { GONE, Refusal, server } from "./server.js";

const RETRY_MS = 1000;
const RUNS_EVERY_MS = 10_000;
const DELETED = 410;
// So much can still be opened when the server has gone. The command waits while it is fetched.
const FAILURES_KEPT = 50;
const OTHERS_KEPT = 12;

const state = { board: null, problem: null, runs: [] };
let runsFetchedAt = 0;

async function follow() {
  while (!server.isGone) {
    try {
      await takeNews();
    } catch (error) {
      await takeProblem(error);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

async function takeProblem(error) {
  state.problem = goneNotice("the last state that it saw");
  if (error instanceof Refusal) {
    state.problem = error.message;
    if (error.cause === DELETED) {
      state.board = null;
      state.runs = await server.get("list").catch(() => []);
    }
    await server.leave();
  }
  redraw();
}

async function takeNews() {
  const before = state.board;
  const news = await server.get("board", { known: before?.version ?? "" });
  const hasNews = news.version !== before?.version;
  state.board = { ...before, ...news };
  state.problem = null;
  if (hasNews) state.moreOutput = fetchOutput;
  redraw();
  if (news.status !== undefined && news.status !== before?.status) runsFetchedAt = 0;
  if (Date.now() > runsFetchedAt + RUNS_EVERY_MS) await fetchRuns();
  if (news.is_last) await keepLastState();
  else await followInPanel(hasNews);
}

async function fetchRuns() {
  runsFetchedAt = Date.now();
  state.runs = await server.get("list");
  redraw();
}

async function fetchOutput() {
  state.moreOutput = null;
  state.board.output = await server.get("output").catch(() => state.board.output);
  redraw();
}

async function keepLastState() {
  const { output, failures, branches, steps, lanes } = state.board;
  server.forget();
  if (output?.is_cut) await fetchOutput();
  await followInPanel(true);
  const rows = [...failures.slice(0, FAILURES_KEPT), ...branches.slice(0, OTHERS_KEPT), ...lanes.slice(0, OTHERS_KEPT)];
  const keys = rows.map((row) => row.key);
  const labels = steps.slice(0, OTHERS_KEPT).map((step) => step.label);
  const works = await Promise.all([...keepAll("work", keys), ...keepAll("step", labels)]);
  const attempts = works.flatMap((work) => work.turns.map((turn) => turn.number));
  const diffs = works.filter((work) => work.diff && (work.turns.length || work.branch)).map((work) => work.diff);
  const firstDiffs = [...new Set(diffs)].slice(0, OTHERS_KEPT);
  await Promise.allSettled([...keepAll("attempt", attempts), ...keepAll("diff", firstDiffs)]);
  server.isGone = true;
  // The links to other runs lead nowhere now.
  Object.assign(state, { problem: goneNotice("the run's last state"), runs: [], moreOutput: null });
  redraw();
  await server.leave();
}

function keepAll(kind, ids) {
  return [...new Set(ids)].map((id) => server.ask(kind, id, false));
}

function goneNotice(what) {
  if (!state.board) return GONE;
  return `${GONE} The page keeps ${what}. \`junction show ${state.board.run} --web\` serves it again.`;
}

document.addEventListener("redraw", () => drawRun(state));
addEventListener("pagehide", server.leave);
connectPanel(server);
follow();
