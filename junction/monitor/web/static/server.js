// Asks a run's server, and remembers the answers for when it has gone.

const token = location.hash.slice(1);
const chosenRun = new URLSearchParams(location.search).get("run") ?? "";
const headers = { Authorization: `Bearer ${token}`, "X-Page": crypto.randomUUID() };
const remembered = new Map();

export const GONE = "The command that served this page has ended.";

export class Refusal extends Error {}

export const server = {
  isGone: false,
  hasDiffs: true,

  canAskForMore() {
    return !server.isGone;
  },

  async get(path, parameters = {}, options = {}) {
    const query = new URLSearchParams({ run: chosenRun, ...parameters });
    const reply = await fetch(`run/${path}?${query}`, { headers, ...options });
    const body = await reply.json();
    if (!reply.ok) throw new Refusal(body.error, { cause: reply.status });
    return body;
  },

  async ask(kind, id, isLong) {
    const name = `${kind} ${id}`;
    try {
      if (!server.isGone) remembered.set(name, await server.get(kind, isLong ? { id, long: "" } : { id }));
    } catch (error) {
      if (error instanceof Refusal && !remembered.has(name)) throw error;
    }
    if (!remembered.has(name)) throw new Error(`${GONE} \`junction show --web\` shows this again.`);
    return remembered.get(name);
  },

  // What was true of an earlier state must not pass for the last one.
  forget() {
    remembered.clear();
  },

  // The server waits for this before it exits.
  async leave() {
    await server.get("leave", {}, { keepalive: true }).catch(() => {});
  },
};
