// Managed by ralph: `ralph install claude` replaces this file.
// A mod, which runs inside Claude Code. It does what no hook can: it resets the context and sends the next prompt.
// `ralph hook claude` makes every decision.

const RALPH = 'ralph'

const RETRY_MS = 500
const ACTIVITY_POLL_MS = 1000

/**
 * @typedef {{systemMessage?: string, step?: 'reset' | 'keep' | 'wait', prompt?: string, activity?: string}} Answer
 * @typedef {{isInteractive?: boolean, command?: string, agentId?: string, reason?: string}} Event
 * @typedef {(api: Api, event: Event, next: (event: Event) => Promise<object>) => Promise<object>} Hook
 * @typedef {{(name: string, hook: Hook): void, (name: string, filter: object, hook: Hook): void}} On
 * @typedef {object} Session
 * @property {() => Promise<string>} id
 * @property {() => Promise<string>} cwd
 * @property {(which: {id: string}) => Promise<object[] | {deny: string}>} messages
 * @property {(what: {id?: string, messages: object[]}) => Promise<{skip?: string}>} load
 * @typedef {object} Api
 * @property {Session} session
 * @property {{after: (ms: number, action: () => unknown) => {cancel: () => void}}} clock
 * @property {{set: (name: string, value: string) => Promise<void>}} env
 * @property {{run: (argv: string[], options: {stdin: string}) => Promise<{stdout: string}>}} process
 * @property {{submit: (prompt: {text: string, asUser: true}) => Promise<object>}} prompt
 * @property {{log: (line: string) => void, status: (line: string | undefined) => void}} ui
 */

/** @type {object[]} The conversation from before the loop. Each iteration starts from there. */
let before = []
/** Counts the ends of turns, so that only the latest one leads to a new turn. */
let turns = 0
/** @type {(string | undefined)[]} Answers to commands since the last reset, which the next one wipes off the screen. */
let answers = []

/**
 * A ralph that is missing or broken has no answer.
 * @param {Api} $
 * @param {string} name
 * @param {object} [details]
 * @returns {Promise<Answer>}
 */
async function ask($, name, details) {
  const [id, cwd] = [await $.session.id(), await $.session.cwd()]
  const stdin = JSON.stringify({ hook_event_name: name, session_id: id, current_session_id: id, cwd, ...details })
  try {
    return JSON.parse((await $.process.run([RALPH, 'hook', 'claude'], { stdin })).stdout || '{}')
  } catch {
    return {}
  }
}

/**
 * @param {Api} $
 * @param {string} [message]
 */
function show($, message) {
  for (const line of message?.split('\n') ?? []) $.ui.log(line.replace(/^ralph: /, ''))
}

/**
 * Asks, and shows what ralph has to say.
 * @param {Api} $
 * @param {string} name
 * @param {object} [details]
 */
async function tell($, name, details) {
  const answer = await ask($, name, details)
  show($, answer.systemMessage)
  return answer
}

/**
 * Shows under the input box what ralph is doing, for as long as its hook runs.
 * @type {Hook}
 */
async function showActivity($, event, next) {
  let isRunning = true
  const poll = async () => {
    const { activity } = await ask($, 'ralph.activity', { cwd: undefined })
    if (!isRunning) return
    $.ui.status(activity?.replace(/^ralph: /, ''))
    timer = $.clock.after(ACTIVITY_POLL_MS, poll)
  }
  let timer = $.clock.after(ACTIVITY_POLL_MS, poll)
  try {
    return await next(event)
  } finally {
    isRunning = false
    timer.cancel()
    $.ui.status(undefined)
  }
}

/**
 * Rewinds to before the loop. Where there is nothing to rewind to, or it has been compacted away, it clears.
 * @param {Api} $
 * @param {string} id
 * @returns {Promise<{isBusy?: boolean, refusal?: string}>}
 */
async function reset($, id) {
  if ((await $.session.id()) !== id) return { isBusy: true }
  try {
    return { refusal: (await $.session.load(before.length ? { id, messages: before } : { messages: [] })).skip }
  } catch (error) {
    if (String(error).includes('between turns')) return { isBusy: true }
    if (!before.length) return { refusal: String(error) }
    before = []
    return reset($, id)
  }
}

/**
 * @param {Api} $
 * @param {{session_id: string, reason?: string}} ended
 * @param {number} turn
 */
async function carryOn($, ended, turn) {
  if (turn !== turns) return
  const { step } = await tell($, 'ModTurnEnded', ended)
  if (!step) return
  const { isBusy, refusal } = step === 'reset' ? await reset($, ended.session_id) : { isBusy: step === 'wait' }
  if (isBusy) {
    $.clock.after(RETRY_MS, () => carryOn($, ended, turn))
    return
  }
  for (const answer of answers.splice(0)) if (step === 'reset' && !refusal) show($, answer)
  const { prompt } = await tell($, 'ModReset', { ...ended, refusal, wants_opening: true })
  if (prompt) await $.prompt.submit({ text: prompt, asUser: true })
}

/** @param {On} on */
export function register(on) {
  on('session.start', async ($, event, next) => {
    // Only the terminal UI can reset its context.
    await $.env.set('RALPH_MOD', event.isInteractive ? '1' : '')
    return next(event)
  })

  on('command.run', { command: ['ralph', 'ralph:ralph', 'ralph:resume'] }, async ($, event, next) => {
    const messages = await $.session.messages({ id: await $.session.id() })
    before = Array.isArray(messages) ? messages : []
    answers = []
    return next(event)
  })

  on('command.run', { command: ['ralph:cancel', 'ralph:help', 'ralph:status'] }, async ($, event, next) => {
    const { systemMessage } = await ask($, 'ModCommand', { prompt: `/${event.command}` })
    answers.push(systemMessage)
    return systemMessage ? { text: systemMessage.replace(/^ralph: /, ''), isTextDisplayOnly: true } : next(event)
  })

  on('classic.UserPromptSubmit', showActivity)
  on('classic.Stop', showActivity)
  on('classic.StopFailure', showActivity)

  on('session.stop', async ($, event, next) => {
    await tell($, 'ModEsc')
    return next(event)
  })

  on('turn.complete', async ($, event, next) => {
    const result = await next(event)
    if (event.agentId !== undefined) return result
    const [ended, turn] = [{ session_id: await $.session.id(), reason: event.reason }, ++turns]
    // The context can be reset only once this hook has returned.
    if (event.reason === 'aborted') await tell($, 'ModEsc')
    else $.clock.after(0, () => carryOn($, ended, turn))
    return result
  })
}
