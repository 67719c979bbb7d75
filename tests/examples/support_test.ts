import { sqliteStore } from "@cognikit/core/sqlite";
import { FORMATS } from "../agents/support.ts";
import { supportStory } from "./support_story.ts";

for (const format of FORMATS) {
  Deno.test(`the support example refunds once, for the right supervisor, on SQLite and ${format}`, async () => {
    const folder = await Deno.makeTempDir();
    try {
      await supportStory(
        () => sqliteStore({ path: `${folder}/support.db` }),
        format,
      );
    } finally {
      await Deno.remove(folder, { recursive: true });
    }
  });
}
