// Everything on the page is built here, so a string is always text, and is always cleaned.

const TERMINAL_CODES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([0-B])/g;
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
const SVG = "http://www.w3.org/2000/svg";
const HANDLERS = ["onclick", "oninput"];

export function byId(id) {
  return document.getElementById(id);
}

export function clean(text) {
  return String(text).replace(/\r\n?/g, "\n").replace(TERMINAL_CODES, "").replace(CONTROLS, "");
}

// `element("p.quiet", { id: "note" }, "text")`. The attributes may be left out, and so is a child that is empty.
export function element(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElement(tag), classes, contents);
}

export function shape(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElementNS(SVG, tag), classes, contents);
}

function filled(node, classes, contents) {
  if (classes.length) node.setAttribute("class", classes.join(" "));
  for (const content of contents.flat(Infinity)) {
    if (!content) continue;
    if (content instanceof Node) node.append(content);
    else if (typeof content === "object") setAttributes(node, content);
    else node.append(clean(content));
  }
  return node;
}

function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) node[name] = value;
    else setAttribute(node, name, clean(value));
  }
}

function setAttribute(node, name, value) {
  // The security policy refuses a `style` attribute, but allows this.
  if (name === "style") node.style.cssText = value;
  else node.setAttribute(name, value);
}

// Changes only what differs, so that the focus, a selection and a scroll position outlast an update.
export function patch(parent, children) {
  const wanted = children.flat().filter(Boolean);
  const wantedIds = new Set(wanted.map((node) => node.id));
  for (const node of [...parent.children]) {
    if (node.id && !wantedIds.has(node.id)) node.remove();
  }
  let old = parent.firstChild;
  for (const node of wanted) {
    if (old?.nodeName === node.nodeName && old.id === node.id) {
      patchNode(old, node);
      old = old.nextSibling;
    } else if (old && !old.id && !node.id) {
      old.replaceWith(node);
      old = node.nextSibling;
    } else {
      parent.insertBefore(node, old);
    }
  }
  while (old) {
    const next = old.nextSibling;
    old.remove();
    old = next;
  }
}

function patchNode(old, wanted) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== wanted.data) old.data = wanted.data;
    return;
  }
  // Whether a fold is open is up to the reader.
  const names = new Set([...old.getAttributeNames(), ...wanted.getAttributeNames()]);
  names.delete("open");
  for (const name of names) {
    const value = wanted.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) setAttribute(old, name, value);
  }
  for (const name of HANDLERS) old[name] = wanted[name];
  patch(old, [...wanted.childNodes]);
}

// A widget whose own state has changed has the whole page drawn again.
export function redraw() {
  document.dispatchEvent(new Event("redraw"));
}

export function announce(text) {
  patch(byId("announcement"), [element("span", text)]);
}
