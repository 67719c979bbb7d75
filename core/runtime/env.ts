/**
 * The one place in `core/` that reads the environment.
 * @module
 */

type WithEnv = { process?: { env?: Record<string, string | undefined> } };

/** The first of these variables that is set and not blank, where the runtime has any. */
export function readEnv(names: readonly string[] = []): string | undefined {
  const env = (globalThis as WithEnv).process?.env;
  for (const name of names) {
    const value = env?.[name]?.trim();
    if (value) return value;
  }
}
