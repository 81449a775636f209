"""Usage: client.py handshake|stateless URL | COMMAND ARGUMENT...

Lists and calls tools with the official Python client.
"""

import asyncio
import json
import os
import sys
from typing import Any

from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.oauth import BearerAuth


async def answer(_context: object, question: types.ElicitRequestParams) -> types.ElicitResult:
    if question.message == "Unlock the back door?":
        return types.ElicitResult(action="accept", content={"confirm": True})
    return types.ElicitResult(action="decline")


async def call(client: Client, name: str, **arguments: object) -> dict[str, Any]:
    result = await client.call_tool(name, arguments)
    assert json.loads(result.content[0].text) == result.structured_content
    assert result.is_error == (result.structured_content.get("ok") is False)
    return result.structured_content


async def main(flavour: str, target: str, *args: str) -> None:
    is_http = target.startswith("http:")
    program = StdioServerParameters(command=target, args=list(args), env=dict(os.environ))
    async with Client(
        target if is_http else program,
        auth=BearerAuth(os.environ["MCP_TOKEN"]) if is_http else None,
        mode="auto" if flavour == "stateless" else "legacy",
        elicitation_callback=answer,
    ) as client:
        assert client.protocol_version == ("2026-07-28" if flavour == "stateless" else "2025-11-25")
        first = (await client.list_tools()).tools[0]
        assert (first.name, first.annotations.read_only_hint) == ("double", True)
        assert await call(client, "double", number=21) == {"doubled": 42}
        assert (await call(client, "double", number=101))["code"] == "invalid_arguments"
        assert await call(client, "unlock", door="back") == {"unlocked": "back"}
        assert (await call(client, "unlock", door="front"))["code"] == "denied"
        (unknown,) = await asyncio.gather(call(client, "triple"), return_exceptions=True)
        assert isinstance(unknown, MCPError) and unknown.code == -32602, unknown


asyncio.run(main(*sys.argv[1:]))
