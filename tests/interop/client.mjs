// Uses both routes through the official client. It reads OPENAI_BASE_URL and OPENAI_API_KEY.
import assert from "node:assert/strict";
import OpenAI from "openai";

const client = new OpenAI();
const model = (await client.models.list()).data[0].id;
const messages = [{ role: "user", content: "hello" }];
const add = { name: "add", parameters: { type: "object", properties: { n: { type: "number" } } } };

assert.equal((await client.chat.completions.create({ model, messages })).choices[0].message.content, "Hello there.");
const chunks = client.chat.completions.stream({ model, messages, stream_options: { include_usage: true } });
assert.equal(await chunks.finalContent(), "Hello there.");
assert.equal((await chunks.totalUsage()).total_tokens, 18);
const tools = [{ type: "function", function: { ...add, parse: JSON.parse, function: ({ n }) => String(n + 1) } }];
for (const stream of [false, true]) {
  assert.equal(await client.chat.completions.runTools({ model, messages, tools, stream }).finalContent(), "It is 2.");
}

assert.equal((await client.responses.create({ model, input: "hello" })).output_text, "Hello there.");
const offered = { model, tools: [{ type: "function", ...add }] };
const first = await client.responses.stream({ ...offered, input: "add" }).finalResponse();
const input = [{ type: "function_call_output", call_id: first.output[0].call_id, output: "2" }];
const deltas = [];
const second = client.responses.stream({ ...offered, input, previous_response_id: first.id });
await second.on("response.output_text.delta", ({ delta }) => deltas.push(delta)).finalResponse();
assert.equal(deltas.join(""), "It is 2.");
await assert.rejects(client.responses.create({ model: "nothing", input: "hello" }), OpenAI.NotFoundError);
