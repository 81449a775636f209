// Usage: node proxy.mts HOST:PORT
// Adds the bearer token, which the conformance suite cannot send, and changes nothing else.
// Prints its own port.

import { createServer, request, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

const [host, port]: string[] = process.argv[2].split(":");
const authorization: string[] = ["Authorization", `Bearer ${process.env.MCP_TOKEN}`];

const proxy = createServer((incoming: IncomingMessage, outgoing: ServerResponse): void => {
  const headers: string[] = [...incoming.rawHeaders, ...authorization];
  const { url: path, method } = incoming;
  const onward = request({ host, port, path, method, headers, agent: false });
  onward.on("response", (reply: IncomingMessage): void => {
    outgoing.writeHead(reply.statusCode ?? 502, reply.rawHeaders).flushHeaders();
    reply.pipe(outgoing);
  });
  onward.on("error", (): void => void outgoing.destroy());
  outgoing.on("close", (): void => void onward.destroy());
  incoming.pipe(onward);
});
proxy.listen(0, "127.0.0.1", (): void => console.log((proxy.address() as AddressInfo).port));
