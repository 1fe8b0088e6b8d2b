// Lorebook's plugin. It passes events to the `lorebook` command, which makes every decision.
import { spawn } from "node:child_process";

const { hook: COMMAND, server: SERVER } = WIRING;
const DEADLINE = 8_000;
const LONGEST_OUTPUT = 400_000;

// Resolves to the command's answer, or to an empty one. The host sets no deadline, and a failure must not fail a turn.
function tell(payload) {
  return new Promise((resolve) => {
    const child = spawn(COMMAND[0], COMMAND.slice(1), { stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
    const chunks = [];
    const finish = (answer) => {
      clearTimeout(timer);
      resolve(answer);
    };
    const timer = setTimeout(() => {
      child.kill("SIGKILL");
      resolve({});
    }, DEADLINE);
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.stdin.on("error", () => {});
    child.on("error", () => finish({}));
    child.on("close", () => {
      try {
        finish(JSON.parse(Buffer.concat(chunks).toString()) ?? {});
      } catch {
        finish({});
      }
    });
    child.stdin.end(JSON.stringify(payload));
  }).catch(() => ({}));
}

function guarded(handler) {
  return async (...values) => {
    try {
      return await handler(...values);
    } catch {
      return undefined;
    }
  };
}

// A briefing is asked for once, and is then given with every request, since the host does not store it.
const briefings = new Map();

async function recallFor(place, prompt) {
  const answer = await tell({ ...place, event: "prompt", prompt, brief: !briefings.has(place.session) });
  if (answer.briefing) briefings.set(place.session, answer.briefing);
  return answer.recall;
}

async function recallAfter(place, { command, output = "", failed = false, file }) {
  if (!command && !file) return undefined;
  const tool = file ? { file } : { command, failed, output: output.slice(-LONGEST_OUTPUT) };
  return (await tell({ ...place, event: "tool", ...tool })).recall;
}

function textOf(parts) {
  return (parts ?? []).filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text).join("\n");
}
