// Managed by ralph. Relays what only a mod can see or do; `ralph hook claude` makes every decision.
const RALPH = 'ralph'

export function register(on) {
  on('session.start', async ($, e, next) => {
    await $.env.set('RALPH_MOD', e.isInteractive ? RALPH : '')
    return next(e)
  })
}
