// Everything on the page is built with these, and a string child is always text.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function duration(seconds) {
  if (seconds < 60) return `${+seconds.toFixed(seconds < 10 ? 1 : 0)}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

const colours = new Map();

export function colourOf(agent) {
  if (!colours.has(agent)) colours.set(agent, `colour-${colours.size % 6}`);
  return colours.get(agent);
}

export function showHead(title, status, facts, problem) {
  document.title = `${title} · junction`;
  byId("title").textContent = title;
  Object.assign(byId("status"), { textContent: status, className: `pill ${status}` });
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  showProblem(problem);
}

export function showProblem(text) {
  Object.assign(byId("problem"), { textContent: text ?? "", hidden: !text });
}

export function showAgents(agents) {
  const rows = agents.map(({ name, active, rest, until, quota }) => {
    const back = until && new Date(until * 1000).toLocaleString([], { weekday: "short", hour: "2-digit", minute: "2-digit" });
    const state = rest ? element("span", "parked", `${rest}, back ${back}`) : element("span", "succeeded", "ready");
    const role = element("span", "quiet grow", [active && "active", quota].filter(Boolean).join(", "));
    return element("div", "row", element("span", `dot ${colourOf(name)}`), element("b", "", name), role, state);
  });
  byId("agents").replaceChildren(...(rows.length ? rows : [element("p", "quiet", "No agents are configured here.")]));
}
