import { createClient, createHandler } from "@cognikit/core/http";
import { ANSWER, same, weatherService } from "./support.mjs";

async function converse(client) {
  const { output, threadId } = await client.agents.run("weather", {
    input: "Is it cold?",
  });
  same(output, ANSWER);

  let text = "";
  const again = { input: "And now?", threadId };
  for await (const event of client.agents.stream("weather", again)) {
    if (event.type === "text-delta") text += event.delta;
  }
  same(text, ANSWER);

  const error = await client.agents.run("nobody", again).catch((it) => it);
  same(error.code, "NOT_FOUND");
}

/** Runs a handler in this runtime, then talks over real sockets to one outside it. */
export default async function ({ origin }) {
  const service = weatherService();
  const handler = createHandler(service);
  await converse(createClient({
    baseUrl: "http://localhost",
    fetch: (url, init) => handler(new Request(url, init)),
  }));
  await service.cogitator.close();

  await converse(createClient({ baseUrl: origin }));
}
