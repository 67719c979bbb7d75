import assert from "node:assert/strict";
import { project } from "../cli/harness.ts";
import { read } from "../support/repository.ts";

const step = read(".github/workflows/release.yml").split("run: |\n").at(-1);

// Stands in for a registry that has these two versions.
const NPM = `npm() {
  case "$1 $2" in
    "view @cognikit/core" | "view @cognikit/core@1.10.0") echo 1.10.0 ;;
    "view @cognikit/core@1.9.0") echo 1.9.0 ;;
    view*) return 1 ;;
    *) echo "$@" ;;
  esac
}`;

for (
  const [does, tag, said] of [
    ["makes a higher version the latest", "v1.11.0", /^publish .* latest\n$/],
    [
      "keeps a prerelease from the latest",
      "v2.0.0-rc.1",
      /^publish .* next\n$/,
    ],
    ["keeps a backport from the latest", "v1.9.1", /^publish .* backport\n$/],
    [
      "skips a version that npm has",
      "v1.9.0",
      /^1.9.0 is published already.\n$/,
    ],
  ]
) {
  Deno.test(`the release ${does}`, async () => {
    await using app = project();
    const { code, stdout } = await app
      .spawn(["bash", "-ec", `${NPM}\n${step}`], { GITHUB_REF_NAME: tag })
      .ended();
    assert.match(stdout, said);
    assert.equal(code, 0);
  });
}
