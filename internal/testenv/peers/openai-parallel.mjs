// Usage: openai-parallel.mjs BASE_URL CALLS
// Makes distinct chat calls at once with the SDK's default retries, and prints how many succeeded.
import OpenAI from "openai";

const [baseURL, calls] = process.argv.slice(2);

// The SDK obeys any Retry-After, which would hold a failing test for minutes.
setTimeout(() => {
  console.error("the SDK is still waiting after 30 s");
  process.exit(1);
}, 30_000).unref();

const defaultHeaders = { "X-Api-Key": "key-a" };
const { completions } = new OpenAI({ baseURL, apiKey: "unused", organization: null, project: null, defaultHeaders }).chat;
const ask = (_, i) => completions.create({ model: "echo", messages: [{ role: "user", content: `question ${i}` }] });
const results = await Promise.allSettled(Array.from({ length: Number(calls) }, ask));
console.log(results.filter(({ status }) => status === "fulfilled").length);
