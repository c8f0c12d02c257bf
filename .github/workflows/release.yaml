# For a tag such as v0.1.0, drafts a release with the binaries, the image, the charts and checksums.
# CI lints this file with actionlint. It has not been run.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    # Naming it turns on pipefail.
    shell: bash

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  charts:
    runs-on: ubuntu-24.04
    steps:
    - uses: actions/checkout@v5
    - name: Check that the tag is the version of the crates and the charts
      run: |
        version=${GITHUB_REF_NAME#v}
        grep -Fx "version = \"$version\"" Cargo.toml
        for chart in deploy/helm/*/Chart.yaml; do
          grep -Fx "version: $version" "$chart"
          grep -Fx "appVersion: $version" "$chart"
        done
    - run: helm package --destination out deploy/helm/*
    - uses: actions/upload-artifact@v5
      with: {name: release-charts, path: out, if-no-files-found: error}

  binaries:
    needs: charts
    strategy:
      matrix:
        include:
        # In Debian 12, whose glibc is older than the runner's.
        - {platform: linux-amd64, runner: ubuntu-24.04, container: "rust:1.95-bookworm"}
        - {platform: linux-arm64, runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm"}
        - {platform: darwin-amd64, runner: macos-15-intel, container: ""}
        - {platform: darwin-arm64, runner: macos-15, container: ""}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
    - uses: actions/checkout@v5
    - if: runner.os == 'Linux'
      run: apt-get update && apt-get install -y --no-install-recommends jq
    - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
    - run: cargo build --locked --profile dist -p fedhub
    - name: Make the archive
      env:
        PLATFORM: ${{ matrix.platform }}
      run: |
        mkdir files out
        cp target/dist/fedhub LICENSE README.md files
        deploy/third-party-licenses >files/THIRD-PARTY-LICENSES
        ln -s fedhub files/kubectl-fedhub
        files/kubectl-fedhub version
        tar -C files -czf "out/fedhub-${GITHUB_REF_NAME#v}-$PLATFORM.tar.gz" \
          fedhub kubectl-fedhub LICENSE THIRD-PARTY-LICENSES README.md
    - uses: actions/upload-artifact@v5
      with: {name: "release-${{ matrix.platform }}", path: out, if-no-files-found: error}

  images:
    needs: charts
    strategy:
      matrix:
        include:
        - {architecture: amd64, runner: ubuntu-24.04}
        - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    # The Dockerfile's builder, so that the libraries are the same.
    container: rust:1.95-bookworm
    steps:
    - uses: actions/checkout@v5
    - run: apt-get update && apt-get install -y --no-install-recommends jq umoci
    - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
    - run: deploy/build-image ${{ matrix.architecture }}.tar
    - uses: actions/upload-artifact@v5
      with: {name: "image-${{ matrix.architecture }}", path: "*.tar", if-no-files-found: error}

  release:
    needs: [binaries, images]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
    - uses: actions/download-artifact@v6
      with: {pattern: release-*, path: out, merge-multiple: true}
    - uses: actions/download-artifact@v6
      with: {pattern: image-*, merge-multiple: true}
    - name: Make one image of both architectures
      run: |
        buildah manifest create fedhub
        buildah manifest add fedhub oci-archive:amd64.tar
        buildah manifest add fedhub oci-archive:arm64.tar
        buildah manifest push --all fedhub "oci-archive:out/fedhub-${GITHUB_REF_NAME#v}-image.tar"
    - name: Draft the release
      working-directory: out
      env:
        GH_TOKEN: ${{ github.token }}
        GH_REPO: ${{ github.repository }}
      run: |
        sha256sum -- fedhub-* >SHA256SUMS
        gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." ./*
