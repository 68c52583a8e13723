name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
        - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
        - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
        - {runner: macos-latest, target: aarch64-apple-darwin}
        - {runner: windows-latest, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
    - uses: actions/checkout@v4
      with:
        persist-credentials: false
    - if: runner.os == 'Linux'
      run: |
        sudo apt-get update && sudo apt-get install --yes musl-tools
        echo "CC=musl-gcc" >> "$GITHUB_ENV"
        # The binary is static, so one wheel serves glibc and musl systems alike.
        echo "MATURIN_FLAGS=--compatibility manylinux2014 musllinux_1_2" >> "$GITHUB_ENV"
    - name: Build the binary and its wheel
      run: |
        rustup target add "$TARGET"
        read -ra flags <<< "${MATURIN_FLAGS:-}"
        pipx run maturin build --release --locked --target "$TARGET" --out dist "${flags[@]}"
    - name: Try it, and pack it with its completions
      run: |
        mkdir -p package/completions
        cp LICENSE README.md package
        find "target/$TARGET/release" -maxdepth 1 \( -name rolecast -o -name rolecast.exe \) -exec cp {} package \;
        (cd fixtures/hosts/flux && ../../../package/rolecast render --check)
        for shell in bash fish powershell zsh; do
          package/rolecast completions "$shell" > "package/completions/rolecast.$shell"
        done
        tar czf "dist/rolecast-$GITHUB_REF_NAME-$TARGET.tar.gz" -C package .
    - uses: actions/upload-artifact@v4
      with:
        name: ${{ matrix.target }}
        path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
    - uses: actions/checkout@v4
      with:
        persist-credentials: false
    - uses: actions/download-artifact@v4
      with:
        path: dist
        merge-multiple: true
    - name: Publish the image
      run: |
        image="ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME"
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
        docker build --tag "$image" .
        docker push "$image"
    - name: Publish the archives and wheels
      run: |
        (cd dist && sha256sum rolecast* > SHA256SUMS)
        gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md dist/*
