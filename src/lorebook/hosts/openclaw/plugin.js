// Lorebook's OpenClaw plugin. It passes payloads to the `lorebook` command, which makes every decision.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";

const { command, agents, tools } = JSON.parse(readFileSync(new URL("./lorebook.json", import.meta.url), "utf8"));

// OpenClaw says who is speaking only as a run begins, and may load this file more than once.
const noted = (globalThis[Symbol.for("lorebook.noted")] ??= new Map());

function note(key, value) {
  noted.delete(key);
  noted.set(key, value);
  if (noted.size > 3000) noted.delete(noted.keys().next().value);
}

function runOf(session) {
  const run = noted.get(`run ${session}`);
  return run && { ...run, parent: noted.get(`parent ${session}`), speaker: noted.get(`name ${run.ctx.senderId}`) };
}

// Resolves to the command's JSON, or to nothing: a failure here must never fail a turn.
function call(words, payload, timeout) {
  return new Promise((resolve) => {
    const options = { stdio: ["pipe", "pipe", "ignore"], timeout, windowsHide: true };
    const child = spawn(command[0], [...command.slice(1), ...words], options);
    const chunks = [];
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.stdin.on("error", () => {});
    child.on("error", () => resolve());
    child.on("close", () => {
      try {
        resolve(JSON.parse(Buffer.concat(chunks).toString()));
      } catch {
        resolve();
      }
    });
    child.stdin.end(JSON.stringify(payload));
  });
}

function hook(name, event, ctx, run = runOf(ctx.sessionKey)) {
  return call(["hook", "openclaw"], { hook: name, event, ctx, run }, 10_000);
}

// A payload that is too large is dropped whole, so the texts in a turn's tool calls and results share a budget.
function bounded(messages) {
  const isCall = (part) => part?.type === "toolCall";
  const calls = messages.flatMap(({ content }) => content).filter(isCall).length;
  const most = Math.min(200_000, Math.max(2_000, 4_000_000 / calls));
  const cut = (value) => JSON.parse(JSON.stringify(value, (_key, part) => bothEnds(part, most)));
  return messages.map((message) => {
    if (message.role === "user") return message;
    if (message.role !== "assistant") return cut(message);
    if (!Array.isArray(message.content)) return message;
    return { ...message, content: message.content.map((part) => (isCall(part) ? cut(part) : part)) };
  });
}

// Only whole lines are kept, since half of a secret might not be recognised.
function bothEnds(text, most) {
  if (typeof text !== "string" || text.length <= most) return text;
  const [head, tail] = [text.lastIndexOf("\n", most / 2), text.indexOf("\n", text.length - most / 2)];
  return `${text.slice(0, head + 1)}[cut]${tail < 0 ? "" : text.slice(tail)}`;
}

export default {
  id: "lorebook",
  name: "Lorebook",
  register(api) {
    api.on("message_received", (event) => note(`name ${event.senderId}`, event.metadata?.senderName));
    api.on("subagent_spawned", (event, ctx) => note(`parent ${event.childSessionKey}`, runOf(ctx.requesterSessionKey)));
    api.on("before_prompt_build", (event, ctx) => {
      if (!agents.includes(ctx.agentId)) return;
      note(`run ${ctx.sessionKey}`, { ctx: { ...ctx }, prompt: event.prompt, earlier: event.messages?.length });
      return hook("before_prompt_build", { ...event, messages: event.messages?.length }, ctx);
    });
    api.on("agent_end", async (event, ctx) => {
      if (!agents.includes(ctx.agentId)) return;
      // The event has the whole session. A run has several prompts if the user wrote again while it lasted.
      const run = runOf(ctx.sessionKey);
      const prompts = event.messages.flatMap((message, place) => (message.role === "user" ? [place] : []));
      const own = prompts.filter((place) => place >= run?.earlier || place === prompts.at(-1));
      for (const [number, place] of own.entries()) {
        const messages = event.messages.slice(place, own[number + 1]);
        await hook("agent_end", { ...event, messages: bounded(messages) }, ctx, run);
      }
    });

    for (const tool of tools) {
      const bound = (ctx) => ({
        ...tool,
        label: tool.name,
        catalogMode: "direct-only",
        async execute(_id, params) {
          const payload = { tool: tool.name, params, run: runOf(ctx.sessionKey), sender: ctx.requesterSenderId };
          const result = await call(["claw", "tool"], payload, 120_000);
          const text = result?.text ?? "Lorebook did not answer. The user can run `lorebook doctor`.";
          return { content: [{ type: "text", text }], details: {}, isError: result?.is_error ?? true };
        },
      });
      api.registerTool((ctx) => (agents.includes(ctx.agentId) ? bound(ctx) : null), { name: tool.name });
    }

    const description = "Run a Lorebook command";
    api.registerCli(
      ({ program }) =>
        program
          .command("lorebook")
          .description(description)
          .helpOption(false)
          .allowUnknownOption()
          .argument("[words...]")
          .action(() => {
            const words = process.argv.slice(process.argv.indexOf("lorebook", 2) + 1);
            const child = spawn(command[0], [...command.slice(1), ...words], { stdio: "inherit" });
            return new Promise((resolve, reject) => {
              child.on("error", reject).on("close", (status) => resolve((process.exitCode = status ?? 1)));
            });
          }),
      { descriptors: [{ name: "lorebook", description, hasSubcommands: true }] },
    );
  },
};
