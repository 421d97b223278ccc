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
    timeout-minutes: 30
    env:
      HEALTHPARITY_BROWSER: /usr/bin/google-chrome
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
