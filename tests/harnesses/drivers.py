"""The three real clients behind one interface. Each runs with its sandbox on, unless told."""

import dataclasses
import json

import pytest

from tests.clients import codex, gemini, tool
from tests.clients.claude import run_claude_print
from tests.programs import need

SANDBOX = {"sandbox": {"enabled": True, "failIfUnavailable": True}}


def move(name, **arguments):
    return tool(f"mcp__seedfsm__{name}", **arguments)


class Driver:
    @classmethod
    def edit(cls, repo, path, text):
        return (yield cls.write(path, text))


class Claude(Driver):
    name = "claude-code"

    @staticmethod
    def shell(command, **more):
        return tool("Bash", command=command, **more)

    @staticmethod
    def edit(repo, path, text):
        read = yield tool("Read", file_path=repo.root / path)
        written = yield tool("Write", file_path=repo.root / path, content=text)
        return dataclasses.replace(written, context=read.context + written.context)

    @staticmethod
    def run(repo, script, sandbox=True, arguments=(), **options):
        if sandbox:
            need("bwrap"), need("socat")
            arguments = [*arguments, "--settings", json.dumps(SANDBOX)]
        return run_claude_print(repo.root, script, arguments=arguments, **options)


class Codex(Driver):
    name = "codex"
    # A scripted model answers at once, sooner than the server starts.
    AWAIT_SERVER = ("-c", "mcp_servers.seedfsm.required=true")
    shell = staticmethod(codex.shell)

    @staticmethod
    def write(path, text):
        return codex.patch(f"*** Add File: {path}", *(f"+{line}" for line in text.splitlines()))

    @staticmethod
    def run(repo, script, sandbox=True, **options):
        mode = "workspace-write" if sandbox else "danger-full-access"
        options |= {"sandbox": mode, "arguments": Codex.AWAIT_SERVER}
        return codex.run_codex(repo.root, script, **options)


class Gemini(Driver):
    name = "gemini"
    shell = staticmethod(gemini.shell)

    @staticmethod
    def write(path, text):
        return tool("write_file", file_path=path, content=text)

    @staticmethod
    def run(repo, script, sandbox=True, **options):
        if sandbox:
            need("bwrap")
        return gemini.run_gemini(repo.root, script, sandbox=sandbox, **options)


every_client = pytest.mark.parametrize("client", [Claude, Codex, Gemini], ids=lambda c: c.name)
