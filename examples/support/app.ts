/**
 * A support agent for two shops, whose refunds a supervisor approves.
 * @module
 */

import {
  Agent,
  Cogitator,
  CogitatorError,
  type ModelRef,
  type Store,
  tool,
  type UsageRecord,
} from "@cognikit/core";
import { cogitatorApp } from "@cognikit/core/koa";
import Koa from "koa";
import { z } from "zod";

/** One tenant. In your app these come from a database. */
export interface Shop {
  name: string;
  /** The shop pays for its own tokens. */
  apiKey: string;
  orders: Record<string, { customer: string; dollars: number }>;
}

/** Someone who has signed in. */
export interface Account {
  userId: string;
  tenant: string;
  role: "customer" | "supervisor";
}

/** What the app is plugged into. */
export interface Services {
  store: Store;
  model: ModelRef;
  shops: Record<string, Shop>;
  /** By bearer token. */
  accounts: Map<string, Account>;
  pay(
    refund: {
      shop: string;
      order: string;
      dollars: number;
      approvedBy?: string;
      key: string;
    },
  ): Promise<void>;
  notify(tenant: string, text: string): void;
  bill(record: UsageRecord): void;
}

type Scope = { tenant: string };
type Deps = { shop: Shop; pay: Services["pay"] };

function ownOrder(
  shop: Shop,
  order: string,
  userId?: string,
): Shop["orders"][string] {
  const found = shop.orders[order];
  if (found && found.customer === userId) return found;
  throw new CogitatorError({
    code: "NOT_FOUND",
    message: `You have no order ${order}.`,
  });
}

const findOrder = tool<{ order: string }, Deps>({
  name: "find_order",
  description: "Gives the price of one of the customer's orders.",
  parameters: z.object({ order: z.string() }),
  execute: ({ order }, { deps, userId }) => ownOrder(deps.shop, order, userId),
});

const refund = tool<{ order: string; dollars: number }, Deps>({
  name: "refund",
  description: "Pays money back. A supervisor approves it first.",
  parameters: z.object({ order: z.string(), dollars: z.number().positive() }),
  sideEffects: ["external"],
  approver: ({ auth, ownerId, scope }) =>
    auth.userId !== ownerId &&
    auth.roles?.includes("supervisor") === true &&
    auth.metadata?.tenant === (scope as Scope).tenant,
  async execute(
    { order, dollars },
    { deps, userId, decision, idempotencyKey },
  ) {
    const refunded = Math.min(
      dollars,
      ownOrder(deps.shop, order, userId).dollars,
    );
    await deps.pay({
      shop: deps.shop.name,
      order,
      dollars: refunded,
      approvedBy: decision?.decidedBy,
      key: idempotencyKey,
    });
    return { refunded };
  },
});

/** Builds the app. Close the runtime when the server stops. */
export function supportApp(
  services: Services,
): { app: Koa; cogitator: Cogitator } {
  const { store, model, shops, accounts, pay, notify, bill } = services;
  const cogitator = new Cogitator({
    memory: store,
    // From the stored scope, so that a supervisor's approval runs with the customer's shop.
    deps: ({ scope }): Deps => ({ shop: shops[(scope as Scope).tenant], pay }),
    onPause: ({ scope, pendingApprovals }) =>
      notify(
        (scope as Scope).tenant,
        `Refunds to decide: ${pendingApprovals.length}`,
      ),
    onUsage: bill,
  });

  const support = new Agent<Deps>({
    name: "support",
    model,
    tools: [findOrder, refund],
    configure: ({ deps: { shop } }) => ({
      instructions:
        `You work for ${shop.name}. Look an order up before refunding it.`,
      apiKey: shop.apiKey,
    }),
  });

  const router = cogitatorApp({
    cogitator,
    agents: { support },
    auth(ctx) {
      const account = accounts.get(
        ctx.get("authorization").replace(/^Bearer /i, ""),
      );
      if (!account) throw new Error("Unknown token");
      const { userId, tenant, role } = account;
      return { userId, roles: [role], metadata: { tenant } };
    },
    scope: (ctx): Scope => ({ tenant: ctx.state.auth.metadata.tenant }),
  });
  const app = new Koa();
  app.use(router.routes());
  return { app, cogitator };
}
