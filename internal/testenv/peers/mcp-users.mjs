// Signs users in with the TypeScript SDK's own OAuth client, and runs its tasks. It prints its
// URL, and ends with its standard input.
//   /users/join {url, count}  connects that many new users
//   /users/call {count}       has each make so many calls, and answers with how many were served
//   /tasks/mcp                is a server whose tool "report" runs as a task, of n polls
//   /sse/call {url, count}    makes calls over the older transport
//   /tasks/run {url, n, fail} runs that tool, and answers with how it ended
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/index.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const info = { name: "peer", version: "1" };
const users = [];

// A provider keeps one user's credentials, and follows the issuer's redirect as a browser would.
class Provider {
  redirectUrl = "http://127.0.0.1/callback";
  clientMetadata = { redirect_uris: [this.redirectUrl], token_endpoint_auth_method: "none" };
  clientInformation = () => this.client;
  saveClientInformation = (client) => void (this.client = client);
  tokens = () => this.saved;
  saveTokens = (tokens) => void (this.saved = tokens);
  codeVerifier = () => this.verifier;
  saveCodeVerifier = (verifier) => void (this.verifier = verifier);
  async redirectToAuthorization(url) {
    const answer = await fetch(url, { redirect: "manual" });
    this.code = new URL(answer.headers.get("location")).searchParams.get("code");
  }
}

async function signIn(url) {
  const authProvider = new Provider();
  const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
  const first = transport();
  try {
    await new Client(info).connect(first);
    throw new Error("nobody asked for a sign-in");
  } catch (error) {
    if (!(error instanceof UnauthorizedError)) throw error;
  }
  await first.finishAuth(authProvider.code);
  const client = new Client(info);
  await client.connect(transport());
  return client;
}

async function served(client, count) {
  let n = 0;
  for (let i = 0; i < count; i++) {
    const result = await client.callTool({ name: "ok", arguments: { n: i } });
    n += result.isError ? 0 : 1;
  }
  return n;
}

// A task of this store ends when it has been polled often enough.
class PolledStore extends InMemoryTaskStore {
  plans = new Map();
  async getTask(id, session) {
    const plan = this.plans.get(id);
    if (plan && plan.n-- === 0) {
      const result = { content: [{ type: "text", text: "done" }], isError: plan.fail };
      await this.storeTaskResult(id, plan.fail ? "failed" : "completed", result, session);
    }
    return super.getTask(id, session);
  }
}
const taskStore = new PolledStore();

async function serveTasks(req, res) {
  const server = new McpServer(info, { taskStore, capabilities: { tasks: { requests: { tools: { call: {} } } } } });
  server.experimental.tasks.registerToolTask(
    "report",
    { inputSchema: { n: z.number(), fail: z.boolean() }, execution: { taskSupport: "required" } },
    {
      async createTask(plan, extra) {
        const task = await extra.taskStore.createTask({ pollInterval: 1 });
        taskStore.plans.set(task.taskId, { ...plan });
        return { task };
      },
      getTask: (_, extra) => extra.taskStore.getTask(extra.taskId),
      getTaskResult: (_, extra) => extra.taskStore.getTaskResult(extra.taskId),
    },
  );
  const transport = new StreamableHTTPServerTransport({});
  await server.connect(transport);
  await transport.handleRequest(req, res);
}

async function runTask({ url, n, fail }) {
  const client = new Client(info);
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  let last;
  for await (last of client.experimental.tasks.callToolStream({ name: "report", arguments: { n, fail } }, undefined, { task: {} }));
  await client.close();
  return last.type === "error" ? last.error.message : last.result.content[0].text;
}

// callOverSSE answers with the text of each call's result, or of what it threw.
async function callOverSSE({ url, count }) {
  const client = new Client(info);
  await client.connect(new SSEClientTransport(new URL(url)));
  const texts = [];
  for (let n = 0; n < count; n++) {
    const call = client.callTool({ name: "ok", arguments: { n } }, undefined, { timeout: 10_000 });
    texts.push(await call.then((result) => result.content[0].text, (error) => error.message));
  }
  await client.close();
  return texts;
}

const actions = {
  "/users/join": async ({ url, count }) => users.push(...(await Promise.all(Array.from({ length: count }, () => signIn(url))))),
  "/users/call": ({ count }) => Promise.all(users.map((client) => served(client, count))),
  "/tasks/run": runTask,
  "/sse/call": callOverSSE,
};

const host = createServer(async (req, res) => {
  try {
    if (req.url === "/tasks/mcp") return await serveTasks(req, res);
    res.end(JSON.stringify(await actions[req.url](await json(req))));
  } catch (error) {
    res.writeHead(500).end(String(error.stack));
  }
});
host.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${host.address().port}`));
process.stdin.resume().on("end", () => process.exit());
