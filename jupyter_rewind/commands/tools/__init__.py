"""The tools that agents call over MCP. Nothing here imports the SDK."""
