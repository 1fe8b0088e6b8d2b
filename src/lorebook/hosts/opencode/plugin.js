// Version 1 calls `server`, and version 2 calls `setup`.
const turns = new Map();

function toolResult(tool, input, output, exit) {
  if (tool === "read") return { file: input.filePath ?? input.path };
  return tool === "bash" || tool === "shell" ? { command: input.command, output, failed: Boolean(exit) } : {};
}

function begin(place, turn, prompt) {
  turns.set(place.session, { place, turn });
  return recallFor(place, prompt);
}

function settle(session) {
  const known = turns.get(session);
  return known && tell({ ...known.place, event: "idle", turn: known.turn });
}

function endAll(folder) {
  const own = [...turns.values()].filter(({ place }) => place.folder === folder);
  return Promise.all(own.map(({ place }) => tell({ ...place, event: "end" })));
}

async function server({ directory: folder }) {
  let pending;
  return {
    config: guarded((settings) => {
      (settings.mcp ??= {}).lorebook ??= { type: "local", command: SERVER };
      if (settings.permission?.["*"] === "ask") settings.permission["lorebook_*"] ??= "allow";
    }),
    "chat.message": guarded(async ({ sessionID }, { message, parts }) => {
      const text = await begin({ session: sessionID, folder }, message.id, textOf(parts));
      const last = parts.at(-1)?.id;
      // A part without its ids fails the prompt, and parts are ordered by id.
      const ids = last && { id: `${last.slice(0, -4)}zzzz`, sessionID, messageID: message.id };
      if (text && ids) parts.push({ ...ids, type: "text", text, synthetic: true });
    }),
    "experimental.chat.system.transform": guarded(({ sessionID }, { system }) => {
      if (briefings.has(sessionID)) system.push(briefings.get(sessionID));
    }),
    "tool.execute.after": guarded(async ({ tool, sessionID, args }, result) => {
      const done = toolResult(tool, args, result.output, result.metadata?.exit);
      const text = await recallAfter({ session: sessionID, folder }, done);
      if (text) result.output += `\n\n${text}`;
    }),
    event: guarded(({ event }) => {
      if (event.type === "session.compacted") briefings.delete(event.properties.sessionID);
      if (event.type === "session.idle") pending = settle(event.properties.sessionID);
    }),
    // The handlers of events are not awaited at exit, and this one is.
    dispose: guarded(async () => {
      await pending;
      await endAll(folder);
    }),
  };
}

// Version 2 does not wait for a server, so its first requests would lack the tools.
const untilConnected = guarded(async (ctx) => {
  for (const end = Date.now() + DEADLINE; Date.now() < end; await new Promise((resolve) => setTimeout(resolve, 50))) {
    const { data } = await ctx.mcp.list();
    if (data.find(({ name }) => name === "lorebook")?.status.status !== "pending") return;
  }
});

async function setup(ctx) {
  const folder = ctx.location.directory;
  const onPrompt = async (event) => {
    const text = await begin({ session: event.sessionID, folder }, event.messageID, event.prompt.text);
    await untilConnected(ctx);
    if (text) (event.metadata ??= {}).lorebook = text;
  };
  const onContext = ({ sessionID, system, messages }) => {
    if (briefings.has(sessionID)) system.push({ type: "text", text: briefings.get(sessionID) });
    for (const { metadata, content } of messages) {
      if (metadata?.lorebook) content.push({ type: "text", text: `\n\n${metadata.lorebook}` });
    }
  };
  const afterTool = async ({ tool, sessionID, input, result }) => {
    const done = toolResult(tool, input, textOf(result.content), result.metadata?.exit);
    const text = await recallAfter({ session: sessionID, folder }, done);
    if (text) result.content.push({ type: "text", text: `\n\n${text}` });
  };
  await ctx.session.hook("prompt", guarded(onPrompt));
  await ctx.session.hook("context", guarded(onContext));
  await ctx.session.hook("experimental.idle", guarded(async ({ sessionID }) => void (await settle(sessionID))));
  await ctx.tool.hook("execute.after", guarded(afterTool));
  await ctx.mcp.transform((servers) => servers.set("lorebook", { type: "local", command: SERVER, codemode: false }));
  return guarded(async () => void (await endAll(folder)));
}

export default { id: "lorebook", server, setup: guarded(setup) };
