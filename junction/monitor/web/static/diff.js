// A patch, file by file.

import { element } from "./dom.js";
import { cutNote } from "./widgets.js";

const OPEN_FILES_UP_TO = 10;
const LINE_KINDS = { "+": "added", "-": "removed", "@": "hunk" };

export function drawDiff(diff, more) {
  if (diff.problem) return element("p.quiet", `There is no diff: ${diff.problem}.`);
  if (!diff.patch) return element("p.quiet", "No file was changed.");
  const files = diff.patch.text.split(/^(?=diff --git )/m);
  return [files.map((file) => drawFile(file, files.length <= OPEN_FILES_UP_TO)), cutNote(diff.patch.is_cut, more)];
}

function drawFile(text, isOpen) {
  const lines = text.trimEnd().split("\n");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  // A rename, a change of mode and a binary file have only a head.
  const body = lines.slice(Math.max(firstHunk, 1));
  const amount = (sign) => body.filter((line) => line.startsWith(sign)).length;
  const summary = element(
    "summary",
    element("code.grow", nameOfFile(lines[0])),
    element("span.added", `+${amount("+")}`),
    element("span.removed", `−${amount("-")}`),
  );
  const blocks = inBlocks(body).map((block) => element(`span.${block.kind}`, block.lines.join("\n")));
  return element("details.file", isOpen && { open: "" }, summary, element("pre", { tabindex: 0 }, blocks));
}

function nameOfFile(head) {
  const sameOnBothSides = /^diff --git a\/(.*) b\/\1$/.exec(head);
  return sameOnBothSides?.[1] ?? head.replace("diff --git ", "");
}

// One element for each run of lines of a kind, since a patch can have tens of thousands.
function inBlocks(lines) {
  const blocks = [];
  for (const line of lines) {
    const kind = LINE_KINDS[line[0]] ?? "context";
    if (blocks.at(-1)?.kind !== kind) blocks.push({ kind, lines: [] });
    blocks.at(-1).lines.push(line);
  }
  return blocks;
}
