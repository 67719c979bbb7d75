import assert from "node:assert/strict";
import fs from "node:fs";
import { join, posix } from "node:path";
import { docFiles, read, ROOT, sourceFiles } from "./support/repository.ts";
import {
  FENCE,
  jsDocSamples,
  pageSamples,
  runSamples,
} from "./support/samples.ts";

/** Runs modules against the source. They sit in the repository so that its packages resolve. */
function run(modules) {
  fs.mkdirSync(join(ROOT, ".cache"), { recursive: true });
  const folder = fs.mkdtempSync(join(ROOT, ".cache", "samples-"));
  try {
    const files = modules.map((code, index) => {
      const file = join(folder, `${index}.ts`);
      fs.writeFileSync(file, code);
      return file;
    });
    const config = `--config=${join(ROOT, "deno.json")}`;
    return runSamples([Deno.execPath(), "run", "-A", "-q", config], files);
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

const samples = [
  ...docFiles().flatMap(pageSamples),
  ...sourceFiles().flatMap(jsDocSamples),
];
let failures;

for (const [index, { name }] of samples.entries()) {
  Deno.test(`the sample at ${name} runs and ends by itself`, () => {
    failures ??= run(samples.map(({ code }) => code));
    if (failures[index]) assert.fail(failures[index]);
  });
}

Deno.test("a sample that fails, however late, is blamed and the next still runs", () => {
  const [thrown, first, late, last] = run([
    `throw new Error("at once");`,
    `await new Promise((resolve) => setTimeout(resolve, 1));`,
    `setTimeout(() => Promise.reject(new Error("later")), 1);`,
    `import "@cognikit/core";`,
  ]);
  assert.match(thrown, /at once/);
  assert.match(late, /later/);
  assert.deepEqual([first, last], [undefined, undefined]);
});

const prose = (page) => read(page).replace(FENCE, "");

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(page) {
  const seen = new Map();
  return (prose(page).match(/(?<=^#+ ).*/gm) ?? []).map((heading) => {
    const slug = heading.toLowerCase().replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-");
    const count = seen.get(slug) ?? 0;
    seen.set(slug, count + 1);
    return count ? `${slug}-${count}` : slug;
  });
}

function leadsSomewhere(page, link) {
  const [path, anchor] = decodeURI(link).split("#");
  const target = path ? posix.join(page, "..", path) : page;
  if (!fs.existsSync(join(ROOT, target))) return false;
  return !anchor || !target.endsWith(".md") ||
    anchorsOf(target).includes(anchor);
}

for (const page of docFiles()) {
  Deno.test(`every relative link in ${page} leads somewhere`, () => {
    const links = prose(page).replace(/`[^`\n]*`/g, "")
      .match(/(?<=\]\(|^\[[^\]]+\]: )[^)\s]+/gm) ?? [];
    const broken = links.filter((link) =>
      !/^\w+:/.test(link) && !leadsSomewhere(page, link)
    );
    assert.deepEqual(broken, []);
  });
}
