"""How long a host waits for the capture hook and for a briefing, with a warm worker."""

import json

from common import against_bare_python, hook, lorebook, scratch_user

# It has the words that make redaction compile and run its dearest pattern.
REPLY = "The token is refreshed hourly, and the API key comes from the environment. " * 20

with scratch_user():
    for number in range(200):
        hook("Stop", session_id=f"earlier-{number // 20}", prompt_id=f"earlier-{number}", last_assistant_message=REPLY)
    for number in range(50):
        lorebook("remember", f"Decision number {number} is about releases.")
    lorebook("index")
    against_bare_python(
        {
            "capture hook": lambda round: hook("Stop", prompt_id=f"turn-{round}", last_assistant_message=REPLY),
            "briefing hook": lambda round: json.loads(hook("SessionStart", source="startup")),
        }
    )
    assert json.loads(lorebook("status", "--json"))["messages"] == 260
