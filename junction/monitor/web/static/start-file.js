// The page of a run as one file, which holds each answer that a server would give.

import { byId, redraw } from "./dom.js";
import { connectPanel } from "./panel.js";
import { drawRun } from "./run.js";
import { moment } from "./words.js";

const answers = JSON.parse(byId("answers").textContent);

function aboutTheFile() {
  const written = `This file shows the run as it was on ${moment(answers.written)}.`;
  if (answers.is_full) return written;
  return `${written} It was written without --full, so it has no diffs, handovers or tool results.`;
}

async function answerFromTheFile(kind, id) {
  if (!Object.hasOwn(answers[kind], id)) throw new Error("This is not in the file.");
  return answers[kind][id];
}

function showLongOutput() {
  state.board.output = answers.output;
  state.moreOutput = null;
  redraw();
}

const state = { board: answers.board, footnote: aboutTheFile(), moreOutput: showLongOutput };

document.addEventListener("redraw", () => drawRun(state));
connectPanel({ ask: answerFromTheFile, hasDiffs: answers.is_full, canAskForMore: () => false });
redraw();
