# Runs one task on several runners at once: each agent makes two attempts. Copy this file to .github/workflows/.
#
# It needs the secrets ANTHROPIC_API_KEY and OPENAI_API_KEY, and the variable RALPH_SOURCE: the git URL that you
# cloned ralph from. The checks and `setup` come from the project's ralph.toml.
name: ralph variants

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agents should do
        required: true

permissions:
  contents: write

jobs:
  variant:
    name: ${{ matrix.agent }} ${{ matrix.attempt }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      # One attempt that fails must not stop the others.
      fail-fast: false
      matrix:
        agent: [claude, codex]
        attempt: [1, 2]
        include:
          - agent: claude
            package: "@anthropic-ai/claude-code"
          - agent: codex
            package: "@openai/codex"
    steps:
      - uses: actions/checkout@v7
        with:
          # Keeps the token out of the repository, where the agent could read it.
          persist-credentials: false

      - name: Install ralph and the agent
        env:
          RALPH_SOURCE: ${{ vars.RALPH_SOURCE }}
          PACKAGE: ${{ matrix.package }}
        run: |
          rustup update stable
          cargo +stable install --locked --git "$RALPH_SOURCE" ralph
          npm install --global "$PACKAGE"
          git config user.name ralph
          git config user.email ralph@example.com

      - name: Run the loop
        env:
          # As a variable, the task stays text whatever it holds.
          TASK: ${{ inputs.task }}
          AGENT: ${{ matrix.agent }}
          ANTHROPIC_API_KEY: ${{ matrix.agent == 'claude' && secrets.ANTHROPIC_API_KEY || '' }}
          CODEX_API_KEY: ${{ matrix.agent == 'codex' && secrets.OPENAI_API_KEY || '' }}
        # --no-ci, because a push with the workflow's own token starts no CI to wait for.
        run: |
          printf '%s\n' "$TASK" > "$RUNNER_TEMP/task.md"
          ralph run --prompt-file "$RUNNER_TEMP/task.md" --agent "$AGENT" \
            --worktree --no-ci --max-iterations 20 --max-time 1h

      - name: Push the work, passed or not
        if: always()
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # If the loop was killed, this puts its work on its branch.
          ralph status
          gh auth setup-git
          git push origin 'refs/heads/ralph/*:refs/heads/ralph/*'
