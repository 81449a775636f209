// Usage: node client.mts v1|handshake|stateless URL | COMMAND ARGUMENT...
// Lists and calls tools with the official TypeScript client.
// `v1` is the older package, which many hosts still ship.

import assert from "node:assert/strict";

const [flavour, target, ...args]: string[] = process.argv.slice(2);
const isV1: boolean = flavour === "v1";
const base: string = isV1 ? "@modelcontextprotocol/sdk" : "@modelcontextprotocol/client";
const sdk = await import(isV1 ? `${base}/client/index.js` : base);
const http = isV1 ? await import(`${base}/client/streamableHttp.js`) : sdk;
const stdio = await import(isV1 ? `${base}/client/stdio.js` : `${base}/stdio`);
const elicit = isV1 ? (await import(`${base}/types.js`)).ElicitRequestSchema : "elicitation/create";

const changed = Promise.withResolvers<void>();
const client = new sdk.Client(
  { name: "typescript", version: "1" },
  {
    capabilities: { elicitation: { form: {} } },
    versionNegotiation: { mode: flavour === "stateless" ? { pin: "2026-07-28" } : "legacy" },
    listChanged: { tools: { onChanged: (): void => changed.resolve() } },
  },
);
client.setRequestHandler(elicit, (request: { params: { message: string } }): object =>
  request.params.message === "Unlock the back door?"
    ? { action: "accept", content: { confirm: true } }
    : { action: "decline" },
);
const headers = { Authorization: `Bearer ${process.env.MCP_TOKEN}` };
await client.connect(
  target.startsWith("http:")
    ? new http.StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
    : new stdio.StdioClientTransport({ command: target, args, env: process.env, stderr: "ignore" }),
);

async function call(name: string, values: object): Promise<Record<string, unknown>> {
  const result = await client.callTool({ name, arguments: values });
  assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
  assert.equal(result.isError, result.structuredContent.ok === false);
  return result.structuredContent;
}

const { tools } = await client.listTools();
assert.equal(tools[0].name, "double");
assert.equal(tools[0].annotations.readOnlyHint, true);
assert.deepEqual(await call("double", { number: 21 }), { doubled: 42 });
assert.equal((await call("double", { number: 101 })).code, "invalid_arguments");
await assert.rejects(call("triple", {}), { code: -32602 });
assert.deepEqual(await call("unlock", { door: "back" }), { unlocked: "back" });
assert.equal((await call("unlock", { door: "front" })).code, "denied");
if (process.env.MCP_DAEMON) {
  await call("test_trigger_tool_change", {});
  await changed.promise;
}
await client.close();
