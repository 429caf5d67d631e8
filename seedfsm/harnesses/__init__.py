"""Claude Code, Codex and Gemini: their payloads, their wiring and `doctor`."""
