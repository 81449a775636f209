"""The binary as a satellite, with its clients and a web server."""

from contextlib import asynccontextmanager

import sound
from client import KEY, Client
from daemon import TIMEOUT, daemon
from web import web

# The pitch of what the microphone hears, in hertz.
REQUEST = 300
MICROPHONE = sound.silence(1) + sound.tone(REQUEST, 0.5) + sound.silence(60)


class Rig:
    def __init__(self, speaker, sounds):
        self.speaker = speaker
        self.web = sounds
        self.clients = []

    async def client(self, key=KEY):
        status = await self.speaker.status_where(lambda status: (status["cloud"].get("listener") or {}).get("address"))
        self.clients.append(Client(int(status["cloud"]["listener"]["address"].split(":")[1]), key))
        return self.clients[-1]

    async def assistant(self):
        client = await self.client()
        await client.adopt()
        client.assist()
        # Its answer shows that the subscription has arrived.
        await client.api.get_voice_assistant_configuration(TIMEOUT)
        await self.speaker.status_where(lambda status: status["cloud"]["state"] == "online")
        return client


@asynccontextmanager
async def rig(conversation="", toml="", microphone=MICROPHONE):
    cloud = f'[cloud]\nprotocol = "home-assistant"\nlisten = "127.0.0.1:0"\nkey = "{KEY}"\n'
    toml = f'[speaker]\nname = "Kitchen"\n{cloud}[conversation]\nsilence = "60s"\n{conversation}\n{toml}'
    async with web() as sounds, daemon(toml, microphone) as speaker:
        instance = Rig(speaker, sounds)
        try:
            yield instance
        finally:
            for client in instance.clients:
                await client.api.disconnect(force=True)


@asynccontextmanager
async def adopted(**options):
    async with rig(**options) as instance:
        yield instance.speaker, await instance.assistant(), instance.web
