name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: check
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    env:
      TAG: ${{ github.ref_name }}
      # A tag such as v1.2.0-rc.1 is not made the latest release or image.
      PRERELEASE: ${{ contains(github.ref_name, '-') }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # Go takes the version from the tags
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - run: .ci/release
      - name: Run the package that has the tag's version
        run: .ci/check-package "dist/botbudget_${TAG#v}_amd64.deb"
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Publish the image
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          tags=(--tag "$image:${TAG#v}")
          if [[ $PRERELEASE == false ]]; then
            tags+=(--tag "$image:latest")
          fi
          docker buildx build --file deploy/docker/Dockerfile --platform linux/amd64,linux/arm64 "${tags[@]}" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --push .
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$TAG" dist/* --verify-tag --prerelease="$PRERELEASE" --title "$TAG" \
            --notes "Read [the changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$TAG/CHANGELOG.md) before you upgrade."
