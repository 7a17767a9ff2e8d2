name: toolchains
description: Installs the Python, JDK and Rust that Ferrule is built with.
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with: { python-version: "3.11" }
    - uses: actions/setup-java@v5
      with: { distribution: temurin, java-version: "17" }
    - shell: bash
      run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
