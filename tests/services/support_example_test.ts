import { postgresStore } from "@cognikit/core/postgres";
import pg from "pg";
import { supportStory } from "../examples/support_story.ts";
import { serviceUrl } from "../support/services.ts";

Deno.test("the support example refunds once, for the right supervisor, on PostgreSQL", async () => {
  const client = new pg.Pool({ connectionString: serviceUrl("POSTGRES") });
  try {
    await supportStory(
      () => postgresStore({ client, schema: "support_example" }),
      "anthropic",
    );
  } finally {
    await client.end();
  }
});
