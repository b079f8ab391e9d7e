name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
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
      - run: bash .ci/run
