"""A new Home Assistant, and the requests that its web pages would make."""

import asyncio
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp

import wake_words
from daemon import until

URL = "http://127.0.0.1:8123"
FLOWS = "/api/config/config_entries/flow"
START_TIMEOUT = 600
CONFIGURATION = f"""
homeassistant:
  internal_url: {URL}
assist_pipeline:
input_boolean:
  kettle:
    name: Kettle
zeroconf:
"""


class Home:
    def __init__(self, http):
        self.http = http
        self.token = None

    async def request(self, method, path, **options):
        async with self.http.request(method, URL + path, **options) as response:
            assert response.ok, f"{path}: {response.status} {await response.text()}"
            return await response.json()

    async def post(self, path, **members):
        return await self.request("POST", path, json=members)

    async def command(self, kind, **members):
        """One command of the WebSocket API."""
        async with self.http.ws_connect(f"{URL}/api/websocket") as socket:
            await socket.receive_json()
            await socket.send_json({"type": "auth", "access_token": self.token})
            await socket.receive_json()
            await socket.send_json({"id": 1, "type": kind, **members})
            answer = await socket.receive_json()
        assert answer["success"], answer
        return answer["result"]

    async def create_owner(self):
        client = {"client_id": URL + "/"}
        owner = {"name": "Owner", "username": "owner", "password": "only for this test", "language": "en"}
        async with asyncio.timeout(START_TIMEOUT):
            while True:
                try:
                    code = (await self.post("/api/onboarding/users", **owner, **client))["auth_code"]
                    break
                except (aiohttp.ClientError, AssertionError):
                    await asyncio.sleep(1)

            form = {"grant_type": "authorization_code", "code": code, **client}
            self.token = (await self.request("POST", "/auth/token", data=form))["access_token"]
            self.http.headers["Authorization"] = f"Bearer {self.token}"
            while (await self.request("GET", "/api/config"))["state"] != "RUNNING":
                await asyncio.sleep(1)

    async def add_assistant(self, wyoming_port):
        """Adds an assistant with Home Assistant's own conversation agent, and prefers it."""
        flow = await self.post(FLOWS, handler="wyoming")
        await self.post(f"{FLOWS}/{flow['flow_id']}", host="127.0.0.1", port=wyoming_port)
        await self.shows("tts.stub", "unknown")

        pipeline = await self.command(
            "assist_pipeline/pipeline/create",
            name="Test",
            conversation_engine="conversation.home_assistant",
            stt_engine="stt.stub",
            tts_engine="tts.stub",
            tts_voice="stub",
            **dict.fromkeys(["language", "conversation_language", "stt_language", "tts_language"], "en"),
            **dict.fromkeys(["wake_word_entity", "wake_word_id"]),
        )
        await self.command("assist_pipeline/pipeline/set_preferred", pipeline_id=pipeline["id"])

    async def adopt_discovered(self, key):
        """Waits for mDNS to bring a device, adopts it, and returns its title. No address is typed."""
        (flow,) = await until(lambda: self.command("config_entries/flow/progress"))
        assert (flow["handler"], flow["context"]["source"]) == ("esphome", "zeroconf"), flow

        step = await self.post(f"{FLOWS}/{flow['flow_id']}")
        assert step["step_id"] == "encryption_key", step
        step = await self.post(f"{FLOWS}/{flow['flow_id']}", noise_psk=key)
        assert step["type"] == "create_entry", step
        return step["title"]

    async def call(self, action, target=None, **data):
        domain, service = action.split(".")
        data |= {"entity_id": target} if target else {}
        call = {"domain": domain, "service": service, "service_data": data, "return_response": domain == "esphome"}
        return (await self.command("call_service", **call)).get("response")

    async def states(self):
        return {state["entity_id"]: state for state in await self.request("GET", "/api/states")}

    async def shows(self, entity, state=None, **attributes):
        """Waits until an entity has this state and these attributes."""

        async def matches():
            found = (await self.states()).get(entity)
            return found and state in (None, found["state"]) and attributes.items() <= found["attributes"].items()

        try:
            await until(matches)
        except TimeoutError:
            states = await self.states()
            raise AssertionError(f"{entity} is {states.get(entity, list(states))}") from None


@asynccontextmanager
async def home(log_path):
    with tempfile.TemporaryDirectory() as folder, log_path.open("w") as log:
        (Path(folder) / "configuration.yaml").write_text(CONFIGURATION)
        words = Path(folder) / "custom_wake_words"
        words.mkdir()
        for suffix, content in zip(["json", "tflite"], wake_words.files("hey_mycroft"), strict=True):
            (words / f"hey_mycroft.{suffix}").write_bytes(content)

        command = [sys.executable, "-m", "homeassistant", "--config", folder, "--skip-pip"]
        # The tests' own modules must not hide any of Home Assistant's.
        process = subprocess.Popen(command, stdout=log, stderr=log, env={"PATH": "/usr/bin:/bin", "HOME": folder})
        try:
            async with aiohttp.ClientSession() as http:
                instance = Home(http)
                await instance.create_owner()
                yield instance
        finally:
            process.kill()
            process.wait()
