"""OpenClaw: its plugin, its payloads, its stored sessions and its command."""
