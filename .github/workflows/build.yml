# Builds for four platforms, tests those very files on a runner of each, and attaches them to the release of a tag.
name: build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/toolchains
      - run: sudo apt-get update && sudo apt-get install --yes valgrind luajit strace
      - run: .ci/run

  dist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/toolchains
      - run: |
          for platform in linux-x86_64 linux-aarch64 windows-x86_64 macos-aarch64; do
            make native-test CROSS=$platform
          done
          make dist-all minilm
          # An artifact would lose the files' modes.
          tar --create --dereference --file test-files.tar build/cross build/*-test build/models dist/ferrule.jar
          mkdir release
          cp dist/*.jar dist/*.whl release
          for folder in dist/*/; do
            (cd dist && zip --quiet --recurse-paths --symlinks "../release/ferrule-$(basename "$folder").zip" "$(basename "$folder")")
          done
      - uses: actions/upload-artifact@v4
        with: { name: test-files, path: test-files.tar }
      - uses: actions/upload-artifact@v4
        with: { name: release, path: release }

  platform:
    needs: dist
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x86_64, runner: ubuntu-24.04, library: libferrule.so, cc: cc }
          - { platform: linux-aarch64, runner: ubuntu-24.04-arm, library: libferrule.so, cc: cc }
          - { platform: windows-x86_64, runner: windows-2025, library: ferrule.dll, cc: gcc }
          - { platform: macos-aarch64, runner: macos-15, library: libferrule.dylib, cc: cc }
    runs-on: ${{ matrix.runner }}
    env:
      CC: ${{ matrix.cc }}
      NATIVE: ${{ github.workspace }}/build/cross/${{ matrix.platform }}
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/toolchains
      - if: runner.os == 'macOS'
        run: brew install libomp
      - uses: actions/download-artifact@v5
        with: { name: test-files }
      - run: tar --extract --file test-files.tar && pip install -r tools/requirements-platforms.txt
      - name: The C client, the conformance cases and the Python tests
        env:
          FERRULE_LIBRARY: ${{ env.NATIVE }}/${{ matrix.library }}
          FERRULE_TEST_LIBRARY: build/${{ matrix.platform }}-test/${{ matrix.library }}
        # The conformance cases that are left out need TensorFlow or PyTorch.
        run: >
          python -m pytest tests/c/test_client.py tests/conformance/test_cases.py python-ctypes/tests tests/builtin
          -k "not (test_every_case and (neuropod or packages or pytorch)) and not test_wheel"
      - name: The JUnit tests
        run: >
          mvn --batch-mode -f jni/pom.xml --projects java --also-make test -Dferrule.platform="$PLATFORM"
          -Dferrule.native="$NATIVE" -Dferrule.native.test="$GITHUB_WORKSPACE/build/$PLATFORM-test"
      - name: A build on this platform
        if: runner.os != 'Windows'
        run: make demo

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [test, platform]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with: { name: release }
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*
