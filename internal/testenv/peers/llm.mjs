// Usage: llm.mjs ORIGIN API_KEY openai|anthropic plain|stream CALLS
// Makes calls at once with the SDK's default retries, and prints for each the tokens that the
// SDK read, or its error.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const [origin, apiKey, sdk, mode, calls] = process.argv.slice(2);

// The SDKs obey any Retry-After, which would hold a failing test for minutes.
setTimeout(() => {
  console.error("the SDK is still waiting after 60 s");
  process.exit(1);
}, 60_000).unref();

const request = (i) => ({ model: "m", max_tokens: 32_000, messages: [{ role: "user", content: `question ${i}` }] });
const ask = {
  async openai(i) {
    const { completions } = new OpenAI({ baseURL: `${origin}/v1`, apiKey, organization: null, project: null }).chat;
    const { usage } = await (mode === "stream"
      ? completions.stream({ ...request(i), stream_options: { include_usage: true } }).finalChatCompletion()
      : completions.create(request(i)));
    return usage.total_tokens;
  },
  async anthropic(i) {
    const { messages } = new Anthropic({ baseURL: origin, apiKey: null, authToken: apiKey, timeout: 60_000 });
    const { usage } = await (mode === "stream" ? messages.stream(request(i)).finalMessage() : messages.create(request(i)));
    return usage.input_tokens + usage.output_tokens;
  },
}[sdk];

for (const result of await Promise.allSettled(Array.from({ length: Number(calls) }, (_, i) => ask(i)))) {
  console.log(result.value ?? result.reason.message);
}
