"""`seedfsm mcp`: the agent's moves as tools, which work even where its shell is in a sandbox."""
