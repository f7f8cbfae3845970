# A tag such as v2.0.0 becomes a draft release. No key is here, so its builder adds what is signed.
# See docs/release.md.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  build:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - name: Install git and make
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends bzip2 ca-certificates git make openssh-client python3-venv
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Install what the image needs
        run: xargs apt-get install --yes --no-install-recommends <image/needs.txt
      - run: make image
      - run: make test-windows
      - run: .venv/bin/python -m tools.release --no-image --tag "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: build/windows
          if-no-files-found: error

  # Apart from the build, so that nothing which that fetches can write to the repository.
  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "Qey $GITHUB_REF_NAME" ./*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
