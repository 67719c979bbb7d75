/**
 * The `cognikit` command.
 * @module
 */

import { demo } from "./demo.ts";

await demo();
