/**
 * The files of a new project.
 * @module
 */

import { STARTER_MODELS } from "./starter_models.ts";
import { sourceFiles } from "./template_assets.ts";

const CHOICES = STARTER_MODELS.map(([model, keys]) =>
  `  if (${keys.map((key) => `env.${key}`).join(" || ")}) {\n` +
  `    return "${model}";\n  }`
).join("\n");

const ENV = `# Copy this file to .env, and fill in one key.
${STARTER_MODELS.map(([, [key]]) => `${key}=\n`).join("")}
# Or name any model, and set its provider's key.
# COGNIKIT_MODEL=ollama/llama3.2

# Threads are kept in .cognikit/data.db unless you name another database.
# COGNIKIT_DATABASE=postgres://user:password@localhost/app
`;

const TSCONFIG = `{
  "compilerOptions": {
    "target": "ES2022",
    "module": "Preserve",
    "types": ["node"],
    "strict": true,
    "allowImportingTsExtensions": true,
    "skipLibCheck": true,
    "noEmit": true
  }
}
`;

/** The files that import each other, and so are written all or none. */
export const SOURCES: Record<string, string> = {
  ...sourceFiles,
  "model.ts": sourceFiles["model.ts"].replace("{{choices}}", CHOICES),
};

/** The files that the project can do without. */
export const EXTRAS: Record<string, string> = {
  ".env.example": ENV,
  "tsconfig.json": TSCONFIG,
};

/** What git must not see: keys, conversations and packages. */
export const IGNORED: string[] = [".env", ".cognikit/", "node_modules/"];

/** The scripts of `package.json`. */
export const SCRIPTS: Record<string, string> = {
  dev: "cognikit dev",
  chat: "cognikit chat",
  start: "cognikit serve",
  test: "jiti agent.test.ts",
};
