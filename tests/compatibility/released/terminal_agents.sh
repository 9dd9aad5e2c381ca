jupyter rewind install claude     # or codex, gemini; in the folder where you start the agent
jupyter rewind status             # says whether the hooks are active
jupyter rewind uninstall claude
