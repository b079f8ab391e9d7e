name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: '17 5 * * 1'

permissions:
  contents: read

jobs:
  check:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24]
    # .ci/run installs Debian's packages, as root.
    container:
      image: node:${{ matrix.node }}-bookworm
      options: --init --shm-size=1g
    steps:
      - uses: actions/checkout@v4
      # The package check installs from the checkout, which belongs to another user inside the container.
      - run: git config --global --add safe.directory '*'
      # Debian has no MongoDB, so .ci/run installs conda-forge's with micromamba.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run

  # The lockfile pins axios, so only this weekly job notices a new release that breaks the library.
  latest-axios:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      # The axios plugins in the tests may not list the new release as a peer yet, and npm would refuse it.
      - run: npm install --no-save --force axios@latest
      - run: npm test
