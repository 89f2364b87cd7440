// Managed by ralph: `ralph install pi` replaces this file.
// It relays Pi's events to `ralph hook pi`, which makes every decision.

import { spawn } from 'node:child_process'
// @ts-expect-error Pi supplies this module.
import { Text } from '@earendil-works/pi-tui'

const RALPH = 'ralph'

const COMMANDS = {
  ralph: 'Loop on a task until it is really done',
  'ralph:cancel': "End this conversation's loop",
  'ralph:help': 'Show how to use ralph',
  'ralph:resume': 'Carry on with an interrupted loop',
  'ralph:status': 'Show how the loop is doing',
}

const ACTIVITY_POLL_MS = 1000

/**
 * @typedef {{message?: string, prompt?: string, fresh?: boolean, activity?: string, error?: string}} Answer
 * @typedef {{customType?: string, details?: Answer}} Marked A message or entry, which may be a prompt of ours.
 * @typedef {Marked & {role: string, content: unknown, timestamp: number, usage?: object}} Message
 * @typedef {Marked & {type: string, timestamp: string, message?: Message, usage?: object}} Entry
 * @typedef {{messagesToSummarize: Message[], turnPrefixMessages: Message[], previousSummary?: string}} Preparation
 * @typedef {{fg: (colour: string, text: string) => string}} Theme
 * @typedef {object} Context
 * @property {string} cwd
 * @property {boolean} hasUI
 * @property {{getSessionId: () => string, getEntries: () => Entry[]}} sessionManager
 * @property {{setWidget: (name: string, lines?: string[]) => void}} ui
 * @typedef {object} Events What the handlers below read of each event.
 * @property {{text: string, source: string, streamingBehavior?: string}} input
 * @property {{aborted: boolean}} agent_settled
 * @property {{messages: Message[]}} context
 * @property {{preparation: Preparation, branchEntries: Entry[]}} session_before_compact
 * @property {{reason: string}} session_shutdown
 * @typedef {object} Pi
 * @property {<Name extends keyof Events>(name: Name, handler: (event: Events[Name], ctx: Context) => unknown) => void} on
 * @property {(name: string, command: {description: string, handler: (text: string, ctx: Context) => unknown}) => void} registerCommand
 * @property {(type: string, render: (message: Message, view: {expanded: boolean}, theme: Theme) => object) => void} registerMessageRenderer
 * @property {(type: string, render: (entry: {data: string}, view: object, theme: Theme) => object) => void} registerEntryRenderer
 * @property {(message: object, delivery: object) => void} sendMessage
 * @property {(type: string, data: string) => void} appendEntry
 */

/**
 * Whether this is a prompt before which the model is to see nothing.
 * @param {Marked} item
 */
const isFresh = ({ customType, details }) => customType === 'ralph' && details?.fresh

/**
 * Has no time limit, since ralph may wait hours for checks and CI.
 * @param {object} payload
 * @returns {Promise<Answer>}
 */
const callHook = (payload) =>
  new Promise((resolve, reject) => {
    const child = spawn(RALPH, ['hook', 'pi'], { stdio: 'pipe', windowsHide: true })
    let [output, complaint] = ['', '']
    child.stderr.setEncoding('utf8').on('data', (chunk) => (complaint = (complaint + chunk).slice(-200)))
    child.stdout.setEncoding('utf8').on('data', (chunk) => (output += chunk))
    child.on('error', reject).on('close', (code, signal) => {
      if (code === 0) resolve(output)
      else reject(new Error(`it ended with ${signal ?? `code ${code}`} ${complaint}`.trim()))
    })
    // A child that stops reading is judged by how it ends.
    child.stdin.on('error', () => {}).end(JSON.stringify(payload))
  }).then((output) => JSON.parse(output || '{}'))

/**
 * @param {Context} ctx
 * @param {object} event
 * @returns {Promise<Answer>}
 */
const ask = (ctx, event) =>
  callHook({ session: ctx.sessionManager.getSessionId(), cwd: ctx.cwd, ...event }).catch((error) => ({
    error: String(error),
    message: `Ralph could not go on (${error}). Run \`ralph doctor\` in a terminal.`,
  }))

/** @param {Pi} pi */
export default function ralph(pi) {
  /** @type {number | undefined} How many entries the session had when the loop's running turn was asked for. */
  let turnStart
  /** Counts the user's messages between two turns. Each one makes an answer that is on its way stale. */
  let messageCount = 0
  /** Until a command is typed there is no loop here, and ralph is never started. */
  let isUsed = false
  /** Pi throws at any call from an extension that it has unloaded. */
  let isUnloaded = false
  /** @type {Promise<unknown>} Settles once every command so far has been answered. */
  let commands = Promise.resolve()

  /**
   * Starts the turn that an answer asks for, or leaves its message as a note that the model never sees.
   * @param {Answer} answer
   * @param {Context} ctx
   */
  const act = ({ message, prompt, fresh }, ctx) => {
    if (isUnloaded) return
    if (prompt) {
      turnStart ??= ctx.sessionManager.getEntries().length
      const details = { message, fresh }
      // Unlike a user's message, this one is never read as a command or a template.
      const delivery = { triggerTurn: true, deliverAs: 'followUp' }
      pi.sendMessage({ customType: 'ralph', content: prompt, display: true, details }, delivery)
    } else if (message) {
      if (ctx.hasUI) pi.appendEntry('ralph-note', message)
      else console.error(message)
    }
  }

  /**
   * Asks, and shows above the input box what ralph is doing until it answers.
   * @param {Context} ctx
   * @param {object} event
   */
  const askAndWatch = async (ctx, event) => {
    const query = { hook_event_name: 'ralph.activity', session_id: ctx.sessionManager.getSessionId() }
    let isAnswered = false
    const showActivity = async () => {
      const { activity } = await callHook(query)
      if (!isAnswered && !isUnloaded) ctx.ui.setWidget('ralph', activity ? [activity] : undefined)
      if (!isAnswered) timer = setTimeout(poll, ACTIVITY_POLL_MS)
    }
    const poll = () => showActivity().catch(() => {})
    let timer = setTimeout(poll, ACTIVITY_POLL_MS)
    const answer = await ask(ctx, event)
    isAnswered = true
    clearTimeout(timer)
    if (!isUnloaded) ctx.ui.setWidget('ralph', undefined)
    return answer
  }

  // The prompt itself shows only where tool output does: after Ctrl+O.
  pi.registerMessageRenderer('ralph', ({ details, content }, { expanded }, theme) => {
    const prompt = expanded ? `\n\n${theme.fg('dim', String(content))}` : ''
    return new Text(theme.fg('accent', details?.message ?? '') + prompt, 1, 0)
  })
  pi.registerEntryRenderer('ralph-note', ({ data }, _view, theme) => new Text(theme.fg('accent', data), 1, 0))

  for (const [name, description] of Object.entries(COMMANDS)) {
    pi.registerCommand(name, {
      description,
      handler: async (text, ctx) => {
        isUsed = true
        const event = { event: 'command', line: `/${name} ${text}`, headless: !ctx.hasUI }
        const done = askAndWatch(ctx, event).then((answer) => act(answer, ctx))
        commands = Promise.allSettled([commands, done])
        // A resume may wait for CI, and Pi would take no other command meanwhile.
        if (!ctx.hasUI) await done
      },
    })
  }

  pi.on('input', async ({ text, source, streamingBehavior }, ctx) => {
    // What another extension sends is no word of the user's.
    if (!isUsed || source === 'extension') return
    const isMidTurn = turnStart !== undefined && streamingBehavior !== undefined
    if (!isMidTurn) {
      messageCount += 1
      turnStart = undefined
    }
    await ask(ctx, { event: 'message', text, mid_turn: isMidTurn })
  })

  pi.on('agent_settled', ({ aborted }, ctx) => {
    if (turnStart === undefined) return
    const entries = ctx.sessionManager.getEntries().slice(turnStart)
    turnStart = undefined
    const message = entries.findLast((entry) => entry.message?.role === 'assistant')?.message
    const usages = entries.flatMap((entry) => entry.message?.usage ?? entry.usage ?? [])
    const before = messageCount
    // Not awaited, since Pi holds all input back while this handler runs.
    commands.then(async () => {
      // A command has just started another loop, which must not be judged by this reply.
      if (turnStart !== undefined || isUnloaded) return
      const answer = await askAndWatch(ctx, { event: 'settled', aborted, message, usages })
      if (messageCount === before || !answer.prompt) act(answer, ctx)
      if (answer.error && turnStart === undefined && !isUnloaded) {
        const ending = await ask(ctx, { event: 'lost', error: answer.error })
        if (!ending.error) act(ending, ctx)
      }
    })
  })

  pi.on('context', ({ messages }) => {
    const newest = messages.findLastIndex(isFresh)
    return newest > 0 ? { messages: messages.slice(newest) } : undefined
  })

  // Pi summarises the stored session, which would bring the earlier iterations back.
  pi.on('session_before_compact', ({ preparation, branchEntries }) => {
    const newest = branchEntries.findLastIndex(isFresh)
    if (newest < 0) return
    /** @param {Message} message */
    const isSeen = ({ timestamp }) => timestamp >= Date.parse(branchEntries[newest].timestamp)
    preparation.messagesToSummarize = preparation.messagesToSummarize.filter(isSeen)
    preparation.turnPrefixMessages = preparation.turnPrefixMessages.filter(isSeen)
    if (branchEntries.findLastIndex(({ type }) => type === 'compaction') < newest) preparation.previousSummary = undefined
  })

  // A call that is still at work stops by itself, once this one has ended its loop.
  pi.on('session_shutdown', async ({ reason }, ctx) => {
    isUnloaded = true
    turnStart = undefined
    if (isUsed) await ask(ctx, { event: 'shutdown', reason })
  })
}
