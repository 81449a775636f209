"""The real Home Assistant finds the binary, adopts it, and uses it.

Each scenario starts the speaker anew, so Home Assistant also has to find it again each time.
"""

import asyncio
import base64
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import scenarios
import sound
import tools
import wake_words
from daemon import daemon, until
from home import home
from voice import PITCH, SECONDS, voice
from web import web

KEY = base64.b64encode(bytes(range(32))).decode()
LOG = Path(sys.prefix).parent / "home-assistant.log"
MUSIC = 3000
SATELLITE = "assist_satellite.kitchen_assist_satellite"
PLAYER = "media_player.kitchen_media_player"

CONFIGURATION = f"""
[speaker]
name = "Kitchen"
id = "02:00:00:a1:b2:c3"

[cloud]
protocol = "home-assistant"
key = "{KEY}"

[device.button]
kind = "gpio"
line = "GPIO23"
direction = "input"

[[plugin]]
use = "core"

[conversation]
"""
CLIMATE = """
[[tool]]
name = "self.room.get_climate"
description = "Tell the climate."
risk = "read"
result = { temperature_celsius = 21.5, window_open = true, air = "fresh" }
"""


def saying(*parts):
    return sound.silence(0.5).join([b"", *parts, sound.silence(8)])


@asynccontextmanager
async def connected(ha, microphone=b"", conversation=""):
    await ha.shows(SATELLITE, "unavailable")
    async with daemon(CONFIGURATION + conversation, microphone) as speaker:
        await speaker.status_where(lambda status: status["cloud"]["state"] == "online")
        await ha.shows(SATELLITE, "idle")
        yield speaker


async def has_spoken(speaker, replies):
    await until(lambda: speaker.played().seconds_of(PITCH) > replies * SECONDS - 0.15)


async def adopt(ha):
    async with daemon(CONFIGURATION, saying(sound.speech("Hello"))) as speaker:
        assert await ha.adopt_discovered(KEY) == "Kitchen"
        await speaker.status_where(lambda status: status["cloud"]["state"] == "online")
        await ha.shows(SATELLITE, "idle")
        print("ok it is discovered and adopted", flush=True)

        await speaker.run("talk")
        status = await speaker.status_where(lambda status: status["cloud"]["notice"])
        assert "Settings > Voice assistants" in status["cloud"]["notice"], status["cloud"]
        print("ok it says that a new Home Assistant has no recogniser", flush=True)


async def the_wake_word_and_turn_on_the_lamp_move_the_pin(ha, stub):
    # Its name begins with the speaker's, so without this one has to say "the kitchen lamp".
    await ha.command("config/entity_registry/update", entity_id="switch.kitchen_lamp", aliases=[None, "lamp"])
    stub.transcript = "turn on the lamp"
    request = sound.speech(stub.transcript)
    # The microphone is open from the start, and Home Assistant comes when it will.
    microphone = (sound.silence(5) + saying(wake_words.say("okay nabu"), request)) * 10

    async with connected(ha, microphone, wake_words.configuration("okay_nabu", "alexa")) as speaker:
        await ha.shows("select.kitchen_wake_word", options=["no_wake_word", "Alexa", "Hey Mycroft", "Okay Nabu"])
        await until(speaker.is_lamp_on)
        await ha.shows("switch.kitchen_lamp", "on")
        await has_spoken(speaker, 1)
        await ha.shows(SATELLITE, "idle")

        # The request is taken from 320 ms before the word is detected.
        extra = sound.loud_seconds(stub.heard[-1]) - sound.loud_seconds(request)
        assert -0.1 < extra < 0.42, extra


async def a_word_from_its_own_folder_is_downloaded_and_heard(ha, stub):
    stub.transcript = "turn on the kitchen lamp"
    microphone = (sound.silence(5) + saying(wake_words.say("hey my croft"), sound.speech(stub.transcript))) * 10

    async with connected(ha, microphone, wake_words.configuration("okay_nabu")) as speaker:
        await ha.shows("select.kitchen_wake_word", options=["no_wake_word", "Hey Mycroft", "Okay Nabu"])
        await ha.call("select.select_option", "select.kitchen_wake_word", option="Hey Mycroft")
        await until(speaker.is_lamp_on)
        await ha.shows("number.kitchen_hey_mycroft_sensitivity", "5.0")
        await ha.shows("select.kitchen_wake_word", "Hey Mycroft")


async def the_microphones_settings_can_be_changed(ha, _):
    async with connected(ha):
        await ha.shows("number.kitchen_microphone_gain", "0.0", unit_of_measurement="dB")
        await ha.call("number.set_value", "number.kitchen_microphone_gain", value=-6)
        await ha.shows("number.kitchen_microphone_gain", "-6.0")

        await ha.call("select.select_option", "select.kitchen_noise_suppression", option="High")
        await ha.shows("select.kitchen_noise_suppression", "High")


async def a_tool_needs_no_set_up_to_be_used_by_its_full_name(ha, stub):
    stub.transcript = "turn on the kitchen lamp"
    async with connected(ha, saying(sound.speech(stub.transcript))) as speaker:
        await speaker.run("talk")
        await until(speaker.is_lamp_on)
        await has_spoken(speaker, 1)


async def an_announcement_plays(ha, _):
    async with connected(ha) as speaker:
        await ha.call("assist_satellite.announce", SATELLITE, message="Dinner is ready")
        await has_spoken(speaker, 1)
        assert speaker.played().loud_seconds() > SECONDS + 0.3, "Home Assistant's chime is missing"

        await ha.call("tts.speak", "tts.stub", media_player_entity_id=PLAYER, message="The washing is done")
        await has_spoken(speaker, 2)


async def it_starts_a_conversation(ha, stub):
    stub.transcript = "yes please"
    # The microphone opens while the question is still being played.
    async with connected(ha, sound.silence(3) + saying(sound.speech(stub.transcript))):
        question = {"entity_id": SATELLITE, "question": "Tea?", "preannounce": False}
        call = {"domain": "assist_satellite", "service": "ask_question", "service_data": question}
        answer = await ha.command("call_service", return_response=True, **call)
        assert answer["response"]["sentence"] == stub.transcript, answer
        await ha.shows(SATELLITE, "idle")


async def a_spoken_timer_rings(ha, stub):
    stub.transcript = "set a timer for 5 seconds"
    async with connected(ha, saying(sound.speech(stub.transcript))) as speaker:
        await speaker.run("talk")
        await has_spoken(speaker, 1)
        await speaker.reach("idle")

        before = speaker.played().loud_seconds()
        await until(lambda: speaker.played().loud_seconds() > before + 2)


async def music_plays_and_goes_on_after_an_announcement(ha, _):
    async with web() as sounds, connected(ha) as speaker:
        music = {"media_content_id": sounds.tone(MUSIC, 3600), "media_content_type": "music"}
        await ha.call("media_player.play_media", PLAYER, **music)
        await ha.shows(PLAYER, "playing")
        await until(lambda: speaker.played().seconds_of(MUSIC) > 2)

        await ha.call("assist_satellite.announce", SATELLITE, message="Dinner is ready", preannounce=False)
        before = speaker.played()
        assert before.seconds_of(PITCH) > SECONDS / 2
        await until(lambda: speaker.played().seconds_of(MUSIC) > before.seconds_of(MUSIC) + 2)

        await ha.call("media_player.volume_set", PLAYER, volume_level=0.4)
        await speaker.status_where(lambda status: status["devices"]["volume"]["volume"] == 40)
        for action, state in [("pause", "paused"), ("play", "playing"), ("stop", "idle")]:
            await ha.call(f"media_player.media_{action}", PLAYER)
            await ha.shows(PLAYER, state)


async def buttons_actions_and_the_sensors_of_a_reload_appear(ha, _):
    async with connected(ha) as speaker:
        await ha.shows("switch.kitchen_lamp", "off")
        await speaker.run("trigger", "button.press")
        await ha.shows("event.kitchen_button", event_type="press")
        assert await ha.call("esphome.kitchen_a1b2c3_lamp_set", on=True, seconds="") == {"on": True}
        await ha.shows("switch.kitchen_lamp", "on")

        speaker.add_tools(CLIMATE)
        await speaker.run("reload")
        await ha.shows("sensor.kitchen_room_temperature", "21.5", unit_of_measurement="°C")
        await ha.shows("binary_sensor.kitchen_room_window_open", "on")
        await ha.shows("sensor.kitchen_room_air", "fresh")


SCENARIOS = [
    a_tool_needs_no_set_up_to_be_used_by_its_full_name,
    the_wake_word_and_turn_on_the_lamp_move_the_pin,
    a_word_from_its_own_folder_is_downloaded_and_heard,
    the_microphones_settings_can_be_changed,
    an_announcement_plays,
    it_starts_a_conversation,
    a_spoken_timer_rings,
    music_plays_and_goes_on_after_an_announcement,
    buttons_actions_and_the_sensors_of_a_reload_appear,
    *tools.SCENARIOS,
]


async def main():
    print(f"Home Assistant logs to {LOG}", flush=True)
    async with voice() as stub, home(LOG) as ha:
        await adopt(ha)
        await ha.add_assistant(stub.port)
        return await scenarios.run(SCENARIOS, ha, stub)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
