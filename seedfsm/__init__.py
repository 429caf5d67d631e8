"""Govern an AI agent with state machines."""
