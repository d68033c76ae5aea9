// The JavaScript clients, with the same jobs and outcomes as sdks.py.
import { createInterface } from "node:readline";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { z } from "zod";

const apiKey = "dummy", MODEL = "mock-1", MOST_STEPS = 4;
const WEATHER = "Get the weather in a city.", TIME = "Get the current time.";
let calls = [];
const get_weather = ({ city }) => (calls.push(city), `sunny in ${city}`);
const current_time = () => (calls.push("time"), "high noon");

async function* openaiNode(job) {
  const client = new OpenAI({ baseURL: job.url, apiKey });
  const declared = (run, description, parameters) => ({
    type: "function",
    function: { function: run, description, parse: JSON.parse, parameters: { type: "object", ...parameters } },
  });
  const tools = [
    declared(get_weather, WEATHER, { properties: { city: { type: "string" } }, required: ["city"] }),
    declared(current_time, TIME, { properties: {} }),
  ];
  const streaming = job.streamed ? { stream: true, stream_options: { include_usage: true } } : {};
  let messages = [{ role: "system", content: job.instructions }];
  for (const content of job.prompts) {
    const body = { model: MODEL, messages: [...messages, { role: "user", content }], tools, ...streaming };
    const runner = client.chat.completions.runTools(body, { maxChatCompletions: MOST_STEPS });
    yield await runner.finalContent();
    messages = runner.messages;
  }
}

async function* vercel(job, model) {
  const tools = {
    get_weather: tool({ description: WEATHER, inputSchema: z.object({ city: z.string() }), execute: get_weather }),
    current_time: tool({ description: TIME, inputSchema: z.object({}), execute: current_time }),
  };
  const messages = [];
  for (const content of job.prompts) {
    messages.push({ role: "user", content });
    const options = { model, system: job.instructions, messages, tools, stopWhen: stepCountIs(MOST_STEPS) };
    const result = job.streamed ? streamText({ ...options, onError() {} }) : await generateText(options);
    for await (const part of result.fullStream ?? []) if (part.type === "error") throw part.error;
    messages.push(...(await result.response).messages);
    yield await result.text;
  }
}

const PROGRAMS = {
  "openai-node": openaiNode,
  "vercel-ai": (job) =>
    vercel(job, createOpenAICompatible({ name: "mock", baseURL: job.url, apiKey, includeUsage: true })(MODEL)),
  "vercel-ai-responses": (job) => vercel(job, createOpenAI({ baseURL: job.url, apiKey })(MODEL)),
};

globalThis.AI_SDK_LOG_WARNINGS = false;
process.on("unhandledRejection", () => {});
for await (const line of createInterface({ input: process.stdin })) {
  const job = JSON.parse(line), outcome = { turns: [] };
  calls = [];
  try {
    for await (const text of PROGRAMS[job.client](job)) outcome.turns.push({ text, calls: calls.splice(0) });
  } catch (error) {
    outcome.error = `${error?.name}: ${error?.message ?? JSON.stringify(error)}`;
  }
  console.log(JSON.stringify(outcome));
}
