"""The asking side of JSON-RPC, which keeps every answer that nobody waited for."""

import asyncio
import itertools
import json
from collections.abc import Awaitable, Callable
from typing import Any

from .process import STEP_TIMEOUT

Json = dict[str, Any]

INITIALIZE: Json = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "rig", "version": "1"}}
# No id is used twice, so an answer on the wrong connection shows.
_ids = itertools.count(1)


def tool_result(result: Json) -> Json:
    answer: Json = json.loads(result["content"][0]["text"])
    return answer


class Client:
    def __init__(self, send: Callable[[Json], Awaitable[None]]) -> None:
        self._send = send
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self.strays: list[Json] = []

    def receive(self, message: Json) -> None:
        if "id" not in message:
            return
        if waiting := self._waiting.pop(message["id"], None):
            if not waiting.cancelled():
                waiting.set_result(message)
        else:
            self.strays.append(message)

    async def request(self, method: str, params: Json) -> Json:
        number = next(_ids)
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        await self._send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        try:
            async with asyncio.timeout(STEP_TIMEOUT):
                result: Json = (await answer)["result"]
        except TimeoutError:
            raise RuntimeError(f"the answer to {method} {params} was lost") from None
        return result

    async def list_tools(self) -> list[str]:
        page = await self.request("tools/list", {})
        tools = page["tools"]
        while page.get("nextCursor"):
            page = await self.request("tools/list", {"cursor": page["nextCursor"]})
            tools += page["tools"]
        return [tool["name"] for tool in tools]

    async def call(self, tool: str, arguments: Json) -> Json:
        return tool_result(await self.request("tools/call", {"name": tool, "arguments": arguments}))
