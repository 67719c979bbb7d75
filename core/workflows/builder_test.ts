import assert from "node:assert/strict";
import { WorkflowBuilder } from "./builder.ts";
import { toMermaid } from "./mermaid.ts";

const idle = () => {};
const yes = () => true;

const broken = [
  ["no nodes", (b) => b, /no nodes/],
  [
    "a repeated name",
    (b) => b.addNode("a", idle).addNode("a", idle),
    /two nodes are named "a"/,
  ],
  [
    "an unknown dependency",
    (b) => b.addNode("a", idle, { after: "typo" }),
    /"a" names "typo"/,
  ],
  [
    "an inherited name as a dependency",
    (b) => b.addNode("a", idle, { after: "constructor" }),
    /"constructor"/,
  ],
  [
    "an unknown entry point",
    (b) => b.addNode("a", idle).entryPoint("z"),
    /"z"/,
  ],
  [
    "two roots",
    (b) => b.addNode("a", idle).addNode("b", idle),
    /"a" and "b".*entryPoint/,
  ],
  [
    "an unknown fan-out target",
    (b) => b.addParallel("p", ["z"]),
    /"p" names "z"/,
  ],
  [
    "an unknown loop target",
    (b) => b.addLoop("l", { condition: yes, back: "z" }),
    /"l" names "z"/,
  ],
  [
    "a conditional with no targets",
    (b) => b.addConditional("c", () => []),
    /"c" leads nowhere/,
  ],
  [
    "a cycle with no way out",
    (b) =>
      b.addNode("s", idle).addNode("a", idle, { after: ["s", "b"] }).addNode(
        "b",
        idle,
        { after: "a" },
      ),
    /"a" comes after itself/,
  ],
  [
    "a node that nothing reaches",
    (b) =>
      b.addNode("s", idle).addNode("a", idle, { after: "c" }).addConditional(
        "c",
        () => [],
        { after: "a" },
      ),
    /nothing leads to node "a"/,
  ],
  [
    "a node that its loop never chooses",
    (b) =>
      b.addNode("a", idle).addLoop("l", {
        after: "a",
        condition: yes,
        back: "a",
      }).addNode("x", idle, { after: "l" }),
    /"x" is after loop "l"/,
  ],
  [
    "a node that is no function",
    (b) => b.addNode("a", {}),
    /node "a" must be a function/,
  ],
  ["an empty name", (b) => b.addNode("", idle), /name must be/],
  [
    "a misspelt option",
    (b) => b.addNode("a", idle, { afer: [] }),
    /"a" has no option "afer"/,
  ],
  [
    "a misspelt config",
    (b) => b.addNode("a", idle, { config: { retry: 1 } }),
    /"a" has no option "retry"/,
  ],
  [
    "negative retries",
    (b) => b.addNode("a", idle, { config: { retries: -1 } }),
    /retries of node "a"/,
  ],
  ["a map with no list", (b) => b.addMap("m", idle, {}), /map "m" needs over/],
  [
    "a state that is not JSON",
    (b) => b.initialState({ seen: [new Set()] }),
    /initialState.seen.0 is a Set/,
  ],
  [
    "an input that is no object",
    (b) => b.input({ type: "string" }),
    /input must be/,
  ],
];

for (const [fault, describe, message] of broken) {
  Deno.test(`WorkflowBuilder refuses ${fault}`, () => {
    assert.throws(() => describe(new WorkflowBuilder("w")).build(), {
      code: "CONFIGURATION_ERROR",
      message,
    });
  });
}

Deno.test("a built workflow is not changed by what its builder does next", () => {
  const builder = new WorkflowBuilder("w").addNode("a", idle);
  const first = builder.build();
  builder.addNode("b", idle, { after: "a" }).build();
  assert.deepEqual([
    [...first.nodes.keys()],
    first.edges,
    first.nodes.get("a").targets,
  ], [["a"], [], []]);
});

Deno.test("toMermaid draws each kind of node and edge, with names as plain text", () => {
  const workflow = new WorkflowBuilder("w")
    .addNode('end"] --> <b>\n', idle)
    .addLoop("more", {
      after: 'end"] --> <b>\n',
      condition: yes,
      back: 'end"] --> <b>\n',
      exit: "fan",
    })
    .addParallel("fan", ["pick"])
    .addConditional("pick", () => "größe", { after: "fan" })
    .addMap("größe", idle, { after: "pick", over: "list" })
    .build();
  assert.deepEqual(toMermaid(workflow).split("\n  "), [
    "flowchart TD",
    'n0["end#34;#93; --#62; #60;b#62;#10;"]',
    'n1{{"more"}}',
    'n2[/"fan"\\]',
    'n3{"pick"}',
    'n4[["größe"]]',
    "start((start)) --> n0",
    "n1 -.->|again| n0",
    "n0 --> n1",
    "n1 -.->|done| n2",
    "n2 --> n3",
    "n3 -.-> n4",
  ]);
});
