# Runs ralph on each issue that a maintainer labels `ralph`, on a runner of its own. Copy this file to .github/workflows/.
#
# It needs the secrets ANTHROPIC_API_KEY and RALPH_TOKEN, and the variable RALPH_SOURCE: the git URL that you cloned
# ralph from. RALPH_TOKEN is a personal token that may push and open pull requests, since what the workflow's own token
# pushes starts no CI. The checks come from the project's ralph.toml. Add the steps that they need before the last one.
#
# The issue's text is given to an agent that has your API key, so read it before you label it.
name: ralph issues

on:
  issues:
    types: [labeled]

permissions:
  contents: read

jobs:
  ralph:
    if: github.event.label.name == 'ralph'
    runs-on: ubuntu-latest
    timeout-minutes: 150
    concurrency: ralph-issue-${{ github.event.issue.number }}
    steps:
      # Triage is enough to add a label, and an issue template can add one for anybody.
      - name: Make sure that a maintainer added the label
        env:
          GH_TOKEN: ${{ github.token }}
          SENDER: ${{ github.event.sender.login }}
        run: |
          permission=$(gh api "repos/$GITHUB_REPOSITORY/collaborators/$SENDER/permission" --jq .permission)
          [ "$permission" = admin ] || [ "$permission" = write ]

      - uses: actions/checkout@v7
        with:
          # Ralph needs the history to merge the base in.
          fetch-depth: 0
          # Keeps the token out of the repository, where the agent could read it.
          persist-credentials: false

      - name: Install ralph and the agent
        env:
          RALPH_SOURCE: ${{ vars.RALPH_SOURCE }}
        run: |
          rustup update stable
          cargo +stable install --locked --git "$RALPH_SOURCE" ralph
          npm install --global @anthropic-ai/claude-code
          git config user.name ralph
          git config user.email ralph@example.com

      - name: Run the loop
        env:
          ISSUE: ${{ github.event.issue.number }}
          # Ralph takes this variable away from the agent and the checks.
          GH_TOKEN: ${{ secrets.RALPH_TOKEN }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          gh auth setup-git
          ralph run --issue "$ISSUE" --ci --agent claude --max-iterations 20 --max-time 2h --max-cost 20
