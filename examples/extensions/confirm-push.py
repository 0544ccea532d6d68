#!/usr/bin/env python3
"""Asks before the model runs `git push`. Where nobody can be asked, the push is blocked."""

import json
import re
import sys
from collections import deque
from typing import Any

Message = dict[str, Any]

PUSH = re.compile(r"\bgit\b.*\bpush\b", re.DOTALL)

# Requests that came while a question was open.
backlog: deque[Message] = deque()


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive() -> Message:
    message: Message = json.loads(sys.stdin.readline() or sys.exit())
    return message


def confirm(title: str, text: str) -> bool:
    send(id="question", method="confirm", params={"title": title, "message": text})
    while "method" in (message := receive()):
        backlog.append(message)
    return message.get("result") is True


def judge(call: Message) -> Message | None:
    command = call["input"].get("command", "") if call["toolName"] == "bash" else ""
    if PUSH.search(command) and not confirm("Allow this push?", command):
        return {"block": True, "reason": "The user did not allow the push."}
    return None


while True:
    request = backlog.popleft() if backlog else receive()
    if request["method"] == "initialize":
        send(id=request["id"], result={"events": ["tool_call"]})
    elif request["method"] == "tool_call":
        send(id=request["id"], result=judge(request["params"]))
