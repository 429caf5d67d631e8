"""Drive the real agent clients against a scripted model on loopback.

A script is a generator function that plays the model. It runs while the client waits for the
model's reply, so it can look at the project between calls:

    def script():
        result = yield tool("Write", file_path=str(project / "a.txt"), content="a")
        assert not result.is_error and (project / "a.txt").exists()
        assert (yield "Done.") is None  # No Stop hook objected.

    run_claude(project, script)
"""

from tests.clients.script import Call, Prompt, Result, Session, User, tool

__all__ = ["Call", "Prompt", "Result", "Session", "User", "tool"]
