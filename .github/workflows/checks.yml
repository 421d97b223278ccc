name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    env:
      HEALTHPARITY_BROWSER: /usr/bin/google-chrome
    steps:
      - uses: actions/checkout@v7
      - run: .ci/run
      - run: .venv/bin/pytest -m long

  # These have never been run. Tests that need R or the real data skip.
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: astral-sh/setup-uv@v8.3.2
      - run: uv run --locked healthparity demo
      - run: uv run --locked --group test pytest
