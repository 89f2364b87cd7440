import js from '@eslint/js'
import globals from 'globals'

export default [
  { ignores: ['target/'] },
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' } },
  // Claude Code's mod gets the language's own globals and no others.
  { ignores: ['hooks/claude/**'], languageOptions: { globals: globals.node } },
]
