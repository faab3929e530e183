name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --security-opt seccomp=unconfined # ThreadSanitizer must turn off random addresses
    timeout-minutes: 45
    steps:
      - run: apt-get update && apt-get install --yes git ca-certificates
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE" && .ci/run
