// Managed by ralph: `ralph install opencode` replaces this file.
// It relays OpenCode's events to `ralph hook opencode`, which makes every decision.

import { spawn } from 'node:child_process'
import { setTimeout as pause } from 'node:timers/promises'

const RALPH = 'ralph'

const COMMANDS = {
  ralph: 'Loop on a task until it is really done',
  'ralph:cancel': "End this conversation's loop",
  'ralph:help': 'Show how to use ralph',
  'ralph:resume': 'Carry on with an interrupted loop',
  'ralph:status': 'Show how the loop is doing',
}

// An argument that is never there. With any other template, OpenCode runs each !`command` in the user's text.
const EMPTY_TEMPLATE = '$999999'
// A toast that appears while the start screen gives way to a session stays hidden, and so do those that replace it.
const SCREEN_CHANGE_MS = 500
const TOAST_MS = 15_000
const ACTIVITY_POLL_MS = 1000

/**
 * @typedef {'prompt' | 'fresh' | 'note'} Mark What a part of ours is. The model sees nothing before a `fresh` one.
 * @typedef {{type: string, text?: string, synthetic?: boolean, ignored?: boolean, metadata?: {ralph?: Mark}}} Part
 * @typedef {{id: string, sessionID: string, role: string, finish?: string, cost?: number, tokens?: object}} Info
 * @typedef {{info: Info, parts: Part[]}} Message
 * @typedef {{agent?: string, model?: object, variant?: string}} Choices What the user picked to answer with.
 * @typedef {{message?: string, prompt?: string, fresh?: boolean, activity?: string}} Answer
 * @typedef {{choices: Choices, replies: Map<string, Info>, error?: object}} Turn
 * @typedef {{sessionID: string, error?: object, info: Info & {parentID?: string}}} EventProperties
 * @typedef {(request: object) => Promise<{error?: unknown}>} Call
 * @typedef {object} Client
 * @property {{showToast: Call}} tui
 * @property {{prompt: Call, promptAsync: Call, messages: (request: object) => Promise<{data?: Message[]}>}} session
 */

/** @param {Part[]} parts */
const textOf = (parts) =>
  parts.flatMap(({ type, synthetic, text }) => (type === 'text' && !synthetic ? [text] : [])).join('\n')

/** @param {{client: Client, directory: string}} context */
export const Ralph = async ({ client, directory }) => {
  /** @type {Map<string, Turn>} The turn that each session is in, until it goes idle. */
  const turns = new Map()
  /** @type {Map<string, Turn>} The ended turn that ralph is judging, until a new message makes its answer stale. */
  const judged = new Map()
  /** @type {Map<string, string>} Each subagent's topmost session, which pays for it. */
  const payers = new Map()
  const closing = new AbortController()
  /** @type {unknown} */
  let permission
  /** Until when the answer to a command is on the screen. There is room for one toast. */
  let answerShowsUntil = 0

  /**
   * Has no time limit, since ralph may wait hours for checks and CI.
   * @param {object} payload
   * @returns {Promise<Answer>}
   */
  const callHook = (payload) =>
    new Promise((resolve, reject) => {
      const child = spawn(RALPH, ['hook', 'opencode'], {
        stdio: ['pipe', 'pipe', 'ignore'],
        signal: closing.signal,
        windowsHide: true,
      })
      let output = ''
      child.stdout.setEncoding('utf8').on('data', (chunk) => (output += chunk))
      child.on('error', reject).on('close', (code, signal) => {
        if (code === 0) resolve(output)
        else reject(new Error(`it ended with ${signal ?? `code ${code}`}`))
      })
      // A child that stops reading is judged by how it ends.
      child.stdin.on('error', () => {}).end(JSON.stringify(payload))
    }).then((output) => JSON.parse(output || '{}'))

  /**
   * Asks, and keeps up a toast of what ralph is doing until it answers.
   * @param {string} session
   * @param {object} event
   */
  const ask = (session, event) => {
    let isAnswered = false
    const showActivity = async () => {
      const { activity } = await callHook({ hook_event_name: 'ralph.activity', session_id: session })
      if (isAnswered) return
      timer = setTimeout(poll, ACTIVITY_POLL_MS)
      if (!activity || Date.now() < answerShowsUntil) return
      await client.tui.showToast({ body: { message: activity, variant: 'info', duration: 2 * ACTIVITY_POLL_MS } })
    }
    const poll = () => showActivity().catch(() => {})
    let timer = setTimeout(poll, ACTIVITY_POLL_MS)
    return callHook({ session, cwd: directory, ...event }).finally(() => {
      isAnswered = true
      clearTimeout(timer)
    })
  }

  /**
   * @param {unknown} error
   * @returns {Answer}
   */
  const failure = (error) => ({ message: `Ralph could not go on (${error}). Run \`ralph doctor\` in a terminal.` })

  /**
   * @param {Answer} answer
   * @returns {Part}
   */
  const promptPart = ({ prompt, fresh }) => ({
    type: 'text',
    text: prompt,
    metadata: { ralph: fresh ? 'fresh' : 'prompt' },
  })

  /**
   * A toast fades, so the last word is a note, which stays and which the model never sees.
   * During a turn a note would cost a model call.
   * @param {string} session
   * @param {Answer} answer
   * @param {Choices} [choices]
   */
  const show = async (session, { message, prompt }, choices) => {
    if (!message) return
    if (prompt || turns.has(session) || judged.has(session)) {
      await client.tui.showToast({ body: { message, variant: 'info', duration: TOAST_MS } })
    } else {
      const parts = [{ type: 'text', text: message, ignored: true, metadata: { ralph: 'note' } }]
      await client.session.prompt({ path: { id: session }, body: { ...choices, noReply: true, parts } })
    }
  }

  /**
   * @param {string} session
   * @param {Turn} turn
   */
  const report = async (session, turn) => {
    const { data } = await client.session.messages({ path: { id: session }, query: { limit: 1 } })
    const last = data?.find(({ info }) => info.role === 'assistant')
    return ask(session, {
      event: 'idle',
      id: last?.info.id,
      finish: last?.info.finish,
      reply: textOf(last?.parts ?? []),
      error: turn.error,
      cost: [...turn.replies.values()].reduce((sum, { cost = 0 }) => sum + cost, 0),
      usages: [...turn.replies.values()].map(({ tokens }) => ({ tokens })),
    })
  }

  /** @param {string} session */
  const endTurn = async (session) => {
    // A turn that failed goes idle twice.
    const turn = turns.get(session)
    if (!turn) return
    turns.delete(session)
    judged.set(session, turn)
    // Without the binary there is no loop, and no reason to disturb the user.
    const answer = await report(session, turn).catch(async (error) => {
      if (error.code === 'ENOENT' || judged.get(session) !== turn || closing.signal.aborted) return {}
      const ending = await ask(session, { event: 'lost', error: String(error) }).catch(() => ({}))
      return 'message' in ending ? ending : failure(error)
    })
    if (judged.get(session) !== turn || closing.signal.aborted) return
    judged.delete(session)
    if ('prompt' in answer) {
      const body = { ...turn.choices, parts: [promptPart(answer)] }
      await client.session.promptAsync({ path: { id: session }, body })
    }
    await show(session, answer, turn.choices)
  }

  return {
    /** @param {{command?: Record<string, object>, permission?: unknown}} config */
    config: async (config) => {
      permission = config.permission
      config.command ??= {}
      for (const [name, description] of Object.entries(COMMANDS)) {
        config.command[name] = { description, template: EMPTY_TEMPLATE }
      }
    },

    /**
     * @param {{command: string, sessionID: string, arguments: string}} input
     * @param {{parts: Part[]}} output
     */
    'command.execute.before': async ({ command, sessionID, arguments: text }, { parts }) => {
      if (!Object.hasOwn(COMMANDS, command)) return
      const headless = process.argv.slice(2).includes('run')
      const event = { event: 'command', line: `/${command} ${text}`, headless, permission }
      const answer = await ask(sessionID, event).catch(failure)
      if (answer.prompt) await pause(SCREEN_CHANGE_MS)
      else answerShowsUntil = Date.now() + TOAST_MS
      if (headless) console.error(answer.message)
      else await show(sessionID, answer)
      // Only an error keeps a command from calling the model.
      if (!answer.prompt) throw new Error(answer.message)
      parts.splice(0, parts.length, promptPart(answer))
    },

    /**
     * @param {{sessionID: string} & Choices} input
     * @param {{parts: Part[]}} output
     */
    'chat.message': async ({ sessionID, agent, model, variant }, { parts }) => {
      const mark = parts[0]?.metadata?.ralph
      if (mark === 'note' || parts.every(({ synthetic }) => synthetic)) return
      const running = turns.get(sessionID)
      turns.set(sessionID, { replies: running?.replies ?? new Map(), choices: { agent, model, variant } })
      judged.delete(sessionID)
      if (mark) return
      const event = { event: 'message', text: textOf(parts), mid_turn: Boolean(running) }
      await show(sessionID, await ask(sessionID, event).catch(() => ({})))
    },

    /** @param {{event: {type: string, properties: EventProperties}}} input */
    event: async ({ event: { type, properties } }) => {
      const { sessionID, info, error } = properties
      const turn = turns.get(sessionID)
      if (type === 'session.idle') await endTurn(sessionID)
      if (type === 'session.error' && turn) turn.error = error
      if (type === 'session.compacted' && turn) turn.error = undefined
      if (type === 'session.created' && info.parentID) payers.set(info.id, payers.get(info.parentID) ?? info.parentID)
      if (type === 'message.updated' && info.tokens) {
        turns.get(payers.get(info.sessionID) ?? info.sessionID)?.replies.set(info.id, info)
      }
    },

    /**
     * @param {object} _input
     * @param {{messages: Message[]}} output
     */
    'experimental.chat.messages.transform': async (_input, { messages }) => {
      const newest = messages.findLastIndex(({ parts }) => parts.some(({ metadata }) => metadata?.ralph === 'fresh'))
      if (newest > 0) messages.splice(0, newest)
    },

    dispose: async () => closing.abort(),
  }
}
