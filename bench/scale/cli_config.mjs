/**
 * The config of a measured `cognikit chat`. It also answers for the meter.
 * As JavaScript it is loaded by Node, and so shares the command's modules.
 * @module
 */

import process from "node:process";
import { begin, configure, end } from "./subject.ts";

const { llm, agent } = configure(JSON.parse(process.env.SETTING));

process.on("message", (method) => {
  process.send((method === "begin" ? begin() : end()) ?? {});
});

export default { agents: { it: agent }, cogitator: { llm } };
