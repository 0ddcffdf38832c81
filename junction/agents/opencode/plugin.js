// `junction setup opencode` wrote this file, and `--remove` deletes it. It wakes an idle conversation when mail waits
// on the junction hub, and tells of a usage limit. The command above makes all the decisions.
import { spawn } from "node:child_process"
import { isMainThread } from "node:worker_threads"

const SHORT_HOOK_MS = 10_000
const TOAST_MS = 120_000

export const Junction = async ({ client, directory }) => {
  // Only the terminal interface runs its plugins in a worker.
  if (isMainThread || process.env.JUNCTION_ALIAS) return {}

  const lastPrompts = new Map()
  const subAgents = new Set()
  // All conversations of one OpenCode are one peer, so mail wakes the one that has registered last.
  let registered
  let waiting
  let queue = Promise.resolve()

  const run = (event, session, fields, options) =>
    new Promise((resolve) => {
      const [program, ...words] = HOOK
      const child = spawn(program, [...words, event], { cwd: "/", stdio: ["pipe", "pipe", "ignore"], ...options })
      let said = ""
      child.stdout.on("data", (chunk) => (said += chunk))
      // A hook that is stopped may have given its notice already, and that is never given twice.
      child.on("error", (error) => {
        if (error.name !== "AbortError") resolve("")
      })
      child.on("close", () => resolve(said.trim()))
      child.stdin.on("error", () => {})
      child.stdin.end(JSON.stringify({ session_id: session, cwd: directory, pid: process.pid, ...fields }))
    }).catch(() => "")

  // In the order of the events, and without holding OpenCode up.
  const inTurn = (work) => void (queue = queue.then(work).catch(() => {}))
  const tell = (event, session, fields) => run(event, session, fields, { timeout: SHORT_HOOK_MS })

  const wakeAtMail = async (session) => {
    waiting?.abort()
    waiting = new AbortController()
    const text = await run("idle", session, {}, { signal: waiting.signal })
    // With the user's own choice of agent, or a conversation that only plans would wake able to edit.
    const body = { ...lastPrompts.get(session), parts: [{ type: "text", text }] }
    if (text) await client.session.promptAsync({ path: { id: session }, body })
  }

  const failed = async (session, error) => {
    const model = lastPrompts.get(session)?.model
    const message = await tell("failed", session, { error, model: model && `${model.providerID}/${model.modelID}` })
    if (message) await client.tui.showToast({ body: { message, variant: "warning", duration: TOAST_MS } })
  }

  const statusChanged = async (session, status) => {
    if (status.type === "retry") {
      // It sits out a limit whose end it is told, and reports no error.
      await failed(session, `${status.message} retry-after: ${Math.ceil((status.next - Date.now()) / 1000)}`)
    } else if (session === registered && status.type === "idle") {
      wakeAtMail(session).catch(() => {})
    } else if (session === registered) {
      waiting?.abort()
    }
  }

  return {
    "chat.message": async ({ sessionID, variant }, { message, parts }) => {
      lastPrompts.set(sessionID, { agent: message.agent, model: message.model, variant })
      const prompt = parts.flatMap((part) => (part.type === "text" && !part.synthetic ? [part.text] : [])).join("\n")
      if (prompt && !subAgents.has(sessionID)) inTurn(() => tell("prompted", sessionID, { prompt }))
    },
    "tool.execute.after": async ({ tool, sessionID }, result) => {
      if (tool !== "junction_register" || subAgents.has(sessionID)) return
      const tool_response = result?.content
      inTurn(() => {
        registered = sessionID
        return tell("registered", sessionID, { tool_response })
      })
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) subAgents.add(properties.info.id)
      if (type === "session.deleted" && properties.info.id === registered) waiting?.abort()
      if (type === "session.status") inTurn(() => statusChanged(properties.sessionID, properties.status))
      if (type === "session.error") inTurn(() => failed(properties.sessionID, properties.error))
    },
  }
}
