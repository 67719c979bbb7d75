/**
 * Sample data: two shops, each with a customer and a supervisor.
 * @module
 */

import type { Account, Shop } from "./app.ts";

/** By bearer token, which here is simply the user's id. */
export const accounts: Map<string, Account> = new Map(
  ["north", "south"].flatMap((tenant) =>
    (["customer", "supervisor"] as const).map((role) => {
      const userId = `${tenant}-${role}`;
      return [userId, { userId, tenant, role }];
    })
  ),
);

/** The shops, each with its own provider key. */
export function makeShops(
  keys: { north: string; south: string },
): Record<string, Shop> {
  return {
    north: {
      name: "North Teas",
      apiKey: keys.north,
      orders: { "A-1": { customer: "north-customer", dollars: 39 } },
    },
    south: {
      name: "South Books",
      apiKey: keys.south,
      orders: { "B-1": { customer: "south-customer", dollars: 12 } },
    },
  };
}
