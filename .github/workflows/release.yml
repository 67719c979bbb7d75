# Publishes a tag such as v0.1.0, with no stored token. It can be run again.
# docs/install.md says how to make the two registries trust it.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: The tag names the version in deno.json
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version deno.json)"

  ci:
    needs: version
    uses: ./.github/workflows/ci.yml

  jsr:
    needs: ci
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@v2
        with:
          deno-version: v2.x
      - run: deno install --frozen
      - run: deno publish

  npm:
    needs: ci
    runs-on: ubuntu-latest
    permissions:
      id-token: write
    steps:
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/download-artifact@v4
        with:
          name: npm-package
      - name: Publish the very tarball that CI tested
        run: |
          version=${GITHUB_REF_NAME#v}
          if [[ $(npm view "@cognikit/core@$version" version) == "$version" ]]; then
            echo "$version is published already."
            exit
          fi
          latest=$(npm view @cognikit/core version)
          highest=$(printf '%s\n' "${latest%%-*}" "$version" | sort -V | tail -1)
          case $version in
            *-*) tag=next ;;
            "$highest") tag=latest ;;
            *) tag=backport ;;
          esac
          npm publish ./cognikit-core-*.tgz --access public --tag "$tag"
