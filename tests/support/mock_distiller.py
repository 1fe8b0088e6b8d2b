"""A scripted language model that distills, in each service's shape."""

import json

from lorebook.distill.evaluation import schema


def evaluate(episode):
    """Takes each of the user's messages for a fact."""
    messages = json.loads(episode)["messages"]
    entries = [
        {"type": "fact", "subject": "notes", "text": one["text"], "actor": "user"}
        | {"quotations": [{"message": one["id"], "quote": one["text"]}]}
        for one in messages
        if one["role"] == "user"
    ]
    return {"entries": entries, "dispositions": [{"message": one["id"], "disposition": "skip"} for one in messages]}


def chat(content):
    return {"choices": [{"message": {"content": content}}], "usage": {"prompt_tokens": 900, "completion_tokens": 100}}


def message(stop_reason, *blocks):
    content = [{"type": "thinking", "thinking": "", "signature": "made-up"}, *blocks]
    return {"content": content, "stop_reason": stop_reason, "usage": {"input_tokens": 900, "output_tokens": 100}}


def respond(request):
    evaluation = evaluate(request.body["messages"][-1]["content"])
    forms = schema(), schema([one["message"] for one in evaluation["dispositions"]])
    if request.path == "/messages":
        # Anthropic refuses a forced tool call, and bounds in a schema.
        assert "tool_choice" not in request.body
        assert request.body["output_config"] == {"format": {"type": "json_schema", "schema": schema()}}
        return message("end_turn", {"type": "text", "text": json.dumps(evaluation)})
    if request.path == "/api/chat":
        assert (request.body["format"] in forms, request.body["think"]) == (True, False)
        assert json.dumps(request.body["format"]) in request.body["messages"][0]["content"]
        return {"message": {"content": json.dumps(evaluation)}, "prompt_eval_count": 900, "eval_count": 100}
    assert request.body["response_format"]["json_schema"]["schema"] in forms
    return chat(f"```json\n{json.dumps(evaluation)}\n```")
