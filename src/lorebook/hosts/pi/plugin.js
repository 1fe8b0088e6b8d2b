function placeOf({ cwd, sessionManager }) {
  return { session: sessionManager.getSessionId(), folder: cwd, transcript: sessionManager.getSessionFile() };
}

async function beforePrompt(event, ctx) {
  const place = placeOf(ctx);
  const content = await recallFor(place, event.prompt ?? "");
  if (briefings.has(place.session)) event.systemPromptOptions.sections.lorebook = briefings.get(place.session);
  return content ? { message: { customType: "lorebook", content, display: false } } : undefined;
}

async function afterTool({ toolName, input, content, isError }, ctx) {
  const ran = { command: input.command, output: textOf(content), failed: isError };
  const read = toolName === "read" && !isError ? { file: input.path } : {};
  const text = await recallAfter(placeOf(ctx), toolName === "bash" ? ran : read);
  return text ? { content: [...content, { type: "text", text }] } : undefined;
}

export default function (pi) {
  const reporting = (event) => guarded(async (_, ctx) => void (await tell({ ...placeOf(ctx), event })));
  pi.on("before_agent_start", guarded(beforePrompt));
  pi.on("tool_result", guarded(afterTool));
  pi.on("agent_settled", reporting("idle"));
  pi.on("session_compact", guarded((_, ctx) => void briefings.delete(placeOf(ctx).session)));
  pi.on("session_shutdown", reporting("end"));
  // Otherwise the tools are hidden behind one that runs code.
  guarded(() => pi.registerMcpServer("lorebook", { command: SERVER[0], args: SERVER.slice(1), exposure: "direct" }))();
}
