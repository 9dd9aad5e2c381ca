"""An agent with one tool, a shell, and a checkpoint before each prompt.

    pip install openai
    OPENAI_API_KEY=... python agent_loop.py MODEL

Type a prompt, or `/rewind N` to go back to before prompt N. Commands run without asking.
"""

import json
import subprocess
import sys

from openai import OpenAI

from jupyter_rewind import Rewind, RewindError

PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "shell", "parameters": PARAMETERS}}]
create_completion = OpenAI().chat.completions.create


def generate_reply(rewind, turn):
    """Call the model, and run its shell commands, until it replies with text."""
    # Rewind stores the conversation, so a restore also removes messages from the model's context.
    messages = rewind.messages()
    while True:
        message = (
            create_completion(model=sys.argv[1], messages=messages, tools=TOOLS).choices[0].message
        )
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            command = json.loads(call.function.arguments)["command"]
            output = subprocess.getoutput(f"exec < /dev/null; {command}")
            turn.step("shell", command, outside=True)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": output})


with Rewind(".", thread="agent-loop") as rewind:
    for line in sys.stdin:
        if line.startswith("/rewind "):
            try:
                print(rewind.restore(int(line.split()[1])).summary)
            except (RewindError, ValueError) as error:
                print(error)
            continue
        with rewind.turn(line.strip()) as turn:
            turn.reply(reply := generate_reply(rewind, turn))
        print(f"[{turn.seq}] {reply}")
