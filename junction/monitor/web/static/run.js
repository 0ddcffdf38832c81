// A run's page. It starts from the outcome, and the timeline comes last.

import { agentsCard } from "./agents.js";
import { announce, byId, element, patch } from "./dom.js";
import { flowCard } from "./flow.js";
import { headline, needs, outcome } from "./outcome.js";
import { branchesCard, failuresCard, outputCard, remarksCard, stepsCard } from "./results.js";
import { timelineCard } from "./timeline.js";
import { card, colourOf, longList, mark, masthead, notice } from "./widgets.js";
import { joined, moment } from "./words.js";

// `runs` are the workspace's, and `moreOutput` fetches more of an output that was cut.
export function drawRun({ board, problem, footnote, runs = [], moreOutput }) {
  if (!board) {
    patch(byId("page"), [masthead("run"), notice(problem), runsCard(runs, null)]);
    return;
  }
  // So that an agent's colour does not depend on where it is first seen.
  for (const agent of board.agents) colourOf(agent.name);
  const story = [
    outcome(board),
    needs(board),
    failuresCard(board),
    outputCard(board.output, moreOutput),
    branchesCard(board),
    remarksCard(board),
    stepsCard(board),
    timelineCard(board),
    board.flows.length > 0 && flowCard(board.flows),
  ];
  const beside = [agentsCard(board.agents), runsCard(runs, board.run)];
  patch(byId("page"), [
    masthead(board.name, element("code.quiet", board.run)),
    notice(problem),
    element("div.columns", { id: "columns" }, element("main", story), element("aside", beside)),
    footnote && element("footer.quiet", footnote),
  ]);
  announce(headline(board));
}

function runsCard(runs, shownRun) {
  if (!runs.length) return null;
  function draw({ run, name, status, began }) {
    const link = { href: `?run=${encodeURIComponent(run)}${location.hash}`, "aria-current": run === shownRun };
    const title = element("span.title", element("b", name || run));
    const detail = element("span.detail", joined(status, moment(began)));
    return element("a.row", link, { title: run }, mark(status), element("span.grow", title, detail));
  }
  const textOf = ({ run, name, status }) => `${run} ${name} ${status}`;
  return card("runs", "Runs", "in this workspace", longList("runs", runs, { first: 8, draw, textOf }));
}
