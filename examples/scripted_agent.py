"""A stand-in for an AI agent, which `corrupted_column.ipynb` starts.

    python scripted_agent.py CONNECTION_FILE

It runs the code of five prompts in that kernel, each as one turn. The third has a mistake.
"""

import sys

from jupyter_client import BlockingKernelClient

from jupyter_rewind import Rewind

LOAD_RIDES = """
import pandas as pd
df = pd.DataFrame({
    "city": ["Oslo", "Lima", "Oslo", "Pune", "Lima", "Pune"],
    "miles": [2.0, 5.5, None, 1.0, 8.0, 3.5],
    "fare": [9.0, 18.0, 12.0, 6.0, 27.0, 15.0],
})
"""
CODE_BY_PROMPT = {
    "Load the rides": LOAD_RIDES,
    "Drop rides without a distance": "df = df.dropna()",
    "Convert the distances to kilometres": """
df = df.rename(columns={"miles": "km"})
df[df.select_dtypes("number").columns] *= 1.609
""",
    "Count the rides in each city": "counts = df['city'].value_counts()",
    "Save the counts": "counts.to_csv('counts.csv')",
}

client = BlockingKernelClient()
client.load_connection_file(sys.argv[1])
client.start_channels()
client.wait_for_ready()
with Rewind(".", thread="scripted-agent") as rewind:
    for prompt, code in CODE_BY_PROMPT.items():
        with rewind.turn(prompt) as turn:
            status = client.execute_interactive(code)["content"]["status"]
            turn.reply("Done." if status == "ok" else "That failed.")
client.stop_channels()
