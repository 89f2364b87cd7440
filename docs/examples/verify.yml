# Puts each pull request to ralph's proof: the checks, and the tests as they are on the base branch.
name: verify

on:
  pull_request:

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          # Ralph needs the commit at which the branch left its base.
          fetch-depth: 0
          persist-credentials: false
      # RALPH_SOURCE is a variable of your repository: the git address of ralph's source.
      - run: rustup update stable && cargo +stable install --locked --git "$RALPH_SOURCE" ralph
        env:
          RALPH_SOURCE: ${{ vars.RALPH_SOURCE }}
      # Install what your checks need here, such as `npm ci`.
      # A review needs an agent and its key, which a pull request from a fork must never get.
      - run: ralph verify --base "origin/$GITHUB_BASE_REF" --no-review
