// Drives an agent with the Agent Client Protocol's own SDK, and prints every message from the agent.
//   node acp_client.mjs VERSION STEPS COMMAND...
// STEPS is a JSON list. A string is a prompt, {prompt, cancelAt} is one to cancel when a message holds that text,
// and {method, params} is any other request. Every question gets its first "allow_once". The program fails if a
// message does not fit the version's schema.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";

const [version, steps, program, ...words] = process.argv.slice(2);
const require = createRequire(`${process.env.PACKAGES}/`);
const sdk = await import(require.resolve(`@agentclientprotocol/sdk${version === "2" ? "/experimental/v2" : ""}`));
const schema = require(`@agentclientprotocol/sdk/schema/v${version}/schema.json`);
const validator = new (require("ajv/dist/2020"))({ strict: false, validateFormats: false }).addSchema(schema, "acp");

const agent = spawn(program, words, { stdio: ["pipe", "pipe", "inherit"] });
const stream = sdk.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout));
let onMessage = () => {};
let onIdle = () => {};

function check(method, isResponse, value) {
  const name = Object.keys(schema.$defs).find(
    (key) => schema.$defs[key]["x-method"] === method && key.endsWith("Response") === isResponse);
  if (!validator.validate(`acp#/$defs/${name}`, value)) {
    console.error(`not a ${name}: ${JSON.stringify(value)}`);
    process.exitCode = 1;
  }
}

const readable = stream.readable.pipeThrough(new TransformStream({
  transform(message, controller) {
    console.log(JSON.stringify(message));
    if (message.method) {
      check(message.method, false, message.params);
    }
    onMessage(JSON.stringify(message));
    controller.enqueue(message);
  },
}));

async function request(context, method, params) {
  const result = await context.request(method, params);
  check(method, true, result);
  return result;
}

async function prompt(context, sessionId, { prompt: text, cancelAt }) {
  const idle = new Promise((resolve) => (onIdle = resolve));
  onMessage = (message) => {
    if (cancelAt && message.includes(cancelAt)) {
      context.notify("session/cancel", { sessionId });
    }
  };
  await request(context, "session/prompt", { sessionId, prompt: [{ type: "text", text }] });
  if (version === "2") {
    await idle;
  }
  onMessage = () => {};
}

await sdk.client({ name: "test" })
  .onRequest("session/request_permission", ({ params }) => ({
    outcome: { outcome: "selected", optionId: params.options.find(({ kind }) => kind === "allow_once").optionId },
  }))
  .onNotification("session/update", ({ params }) => {
    if (params.update.stopReason) {
      onIdle();
    }
  })
  .connectWith({ readable, writable: stream.writable }, async (context) => {
    const place = { cwd: process.cwd(), mcpServers: [] };
    await request(context, "initialize", { protocolVersion: Number(version), info: { name: "test", version: "1" } });
    const { sessionId } = await request(context, "session/new", place);
    for (const step of JSON.parse(steps)) {
      await (step.method
        ? request(context, step.method, { sessionId, ...place, ...step.params })
        : prompt(context, sessionId, step.prompt ? step : { prompt: step }));
    }
  });
agent.stdin.end();
if (agent.exitCode === null) {
  await once(agent, "exit");
}
