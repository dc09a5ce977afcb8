// Calls a model through the proxy. Only the base URL differs from an unguarded app.
//
//   guardrails-gt serve --references ../faq.csv --upstream https://api.openai.com/v1
//   npm install && OPENAI_API_KEY=... node chat.js MODEL
import OpenAI from "openai";

const client = new OpenAI({ baseURL: process.env.GUARD_URL ?? "http://127.0.0.1:8000/v1" });
const model = process.argv[2];
const messages = [{ role: "user", content: "What do you charge for a return label?" }];

const { data, response } = await client.chat.completions.create({ model, messages }).withResponse();
console.log(`${response.headers.get("x-guardrails-gt-action")}: ${data.choices[0].message.content}`);

for await (const chunk of await client.chat.completions.create({ model, messages, stream: true })) {
  process.stdout.write(chunk.choices[0]?.delta.content ?? "");
}
console.log();

// The Responses API is guarded in the same way.
console.log((await client.responses.create({ model, input: messages })).output_text);

const stream = client.responses.stream({ model, input: messages });
stream.on("response.output_text.delta", (event) => process.stdout.write(event.delta));
console.log(` (${(await stream.finalResponse()).status})`);
