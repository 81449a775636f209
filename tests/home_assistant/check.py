"""Drives the binary with aioesphomeapi, the library through which Home Assistant talks to it."""

import asyncio
import base64
import json
import sys

import aioesphomeapi as esphome
from aioesphomeapi import MediaPlayerCommand, MediaPlayerState, VoiceAssistantTimerEventType

import hearing
import scenarios
import sound
from daemon import until
from rig import REQUEST, adopted, rig

# Pitches in hertz, none of them a chime's.
REPLY, CHIME, MUSIC = 2000, 2500, 3000
PLAYER = "Media player"

TOOLS = """
[device.fan]
kind = "variable"
initial = 1

[device.button]
kind = "gpio"
line = "GPIO23"
direction = "input"

[[tool]]
name = "self.fan.set_speed"
description = "Set the speed."
params.speed = { type = "integer", minimum = 0, maximum = 5 }
steps = [{ device = "fan", set = "{{ speed }}" }]

[[tool]]
name = "self.fan.get_speed"
description = "Tell the speed."
risk = "read"
steps = [{ device = "fan", as = "speed" }]
result.speed = "{{ speed }}"

[[tool]]
name = "self.fan.stop"
description = "Stop the fan."
steps = [{ device = "fan", set = 0 }]

[[tool]]
name = "self.room.get_climate"
description = "Tell the climate."
risk = "read"
result = { temperature_celsius = 21.5, window_open = true, air = "fresh" }

[[tool]]
name = "self.echo"
description = "Give the arguments back."
params.text.type = "string"
params.count.type = "integer"
params.ratio.type = "number"
params.flag.type = "boolean"
result.all = "{{ [text, count, ratio, flag] }}"

[[tool]]
name = "self.door.unlock"
description = "Unlock the door."
risk = "dangerous"
confirm = "Hold the button."
steps = [{ device = "lamp", set = true }]

[[rule]]
on = "button.long_press"
steps = [{ device = "speaker", do = "confirm" }]
"""

UNMUTE = """
[[tool]]
name = "unmute"
description = "Switch the microphone on."
audience = "user"
steps = [{ device = "speaker", mute_microphone = false }]
"""


async def raises(kind, work):
    try:
        await work
    except kind:
        return
    raise AssertionError(f"no {kind.__name__}")


def assert_played(speaker, hertz, seconds):
    played = speaker.played().seconds_of(hertz)
    assert abs(played - seconds) < 0.15, played


async def it_presents_itself_as_a_voice_satellite():
    async with adopted() as (speaker, client, _):
        info = await client.api.device_info()
        assert (info.friendly_name, info.mac_address.lower()) == ("Kitchen", (await speaker.status())["id"]), info

        feature = esphome.VoiceAssistantFeature
        wanted = feature.VOICE_ASSISTANT | feature.API_AUDIO | feature.TIMERS
        wanted |= feature.ANNOUNCE | feature.START_CONVERSATION
        assert info.voice_assistant_feature_flags_compat(client.api.api_version) == wanted


async def a_client_without_the_key_is_told_so():
    async with rig() as it:
        await raises(esphome.RequiresEncryptionAPIError, (await it.client(key=None)).connect())
        wrong_key = base64.b64encode(b"x" * 32).decode()
        await raises(esphome.InvalidEncryptionKeyAPIError, (await it.client(wrong_key)).connect())

        status = await it.speaker.status_where(lambda status: status["cloud"]["listener"]["refused"] == 2)
        assert status["cloud"]["error"]["kind"] == "rejected", status["cloud"]


async def eight_clients_see_each_change_and_a_ninth_is_refused():
    async with rig() as it:
        clients = [await it.client() for _ in range(8)]
        for client in clients:
            await client.adopt()
        await raises(esphome.APIConnectionError, (await it.client()).connect())

        await it.speaker.run("call", "self.lamp.set", "on=true")
        for client in clients:
            await client.shows("Lamp", state=True)


async def a_turn_sends_the_request_and_plays_the_reply():
    async with adopted() as (speaker, client, sounds):
        await speaker.run("talk")
        await client.accept_run()
        await client.receive_audio(2)
        assert 0.44 < sound.seconds_of(REQUEST, client.audio) < 0.54

        client.reply(sounds.tone(REPLY, 1))
        await client.expect("played", True)
        await speaker.reach("idle")
        assert_played(speaker, REPLY, 1)
        assert client.news.empty()


async def a_question_in_the_reply_continues_the_conversation():
    async with adopted() as (speaker, client, sounds):
        await speaker.run("talk")
        await client.accept_run()
        client.reply(sounds.tone(REPLY, 1), goes_on=True)
        await client.expect("played", True)

        await client.accept_run()
        await client.receive_audio(0.2)


async def a_button_ends_a_held_utterance():
    async with adopted(conversation='listen = "hold"') as (speaker, client, sounds):
        await speaker.run("talk")
        await client.accept_run()
        await client.receive_audio(0.5)
        await speaker.run("send")
        await client.expect("stop", False)

        client.reply(sounds.tone(REPLY, 1))
        await client.expect("played", True)


async def a_stop_ends_a_reply_and_says_so():
    async with adopted() as (speaker, client, sounds):
        await speaker.run("talk")
        await client.accept_run()
        client.reply(sounds.tone(REPLY, 3600))
        await speaker.reach("speaking")

        await speaker.run("stop")
        await client.expect("played", False)
        await speaker.reach("idle")


async def a_reply_that_cannot_be_fetched_names_its_host():
    async with adopted() as (speaker, client, sounds):
        await speaker.run("talk")
        await client.accept_run()
        client.reply(f"{sounds.origin}/missing")
        await client.expect("played", False)

        notice = (await speaker.reach("idle"))["cloud"]["notice"]
        assert sounds.origin in notice and "404" in notice, notice


async def it_stays_silent_when_another_satellite_heard_the_word():
    async def sound_after(code):
        async with adopted(toml="[sounds]\nwake = false\n") as (speaker, client, sounds):
            await speaker.run("talk")
            await client.accept_run()
            client.send("ERROR", code=code, message="No")
            client.send("RUN_END")
            await speaker.reach("idle")
            # It plays after any chime, so the file is complete by then.
            await client.announce(sounds.tone(REPLY, 1))
            played = speaker.played()
            return played.loud_seconds() - played.seconds_of(REPLY)

    assert await sound_after("duplicate_wake_up_detected") < 0.07
    assert await sound_after("intent-failed") > 0.1


async def an_announcement_plays_after_its_chime_and_can_start_a_conversation():
    async with adopted() as (speaker, client, sounds):
        chime, text = sounds.tone(CHIME, 1), sounds.tone(REPLY, 2)
        assert await client.announce(text, text="Dinner", preannounce_media_id=chime)
        await speaker.reach("idle")
        assert sounds.requests == [chime, text]
        assert_played(speaker, CHIME, 1)
        assert_played(speaker, REPLY, 2)
        assert client.news.empty()

        assert await client.announce(chime, start_conversation=True)
        await client.accept_run()
        await client.receive_audio(0.2)


async def a_timer_rings_until_it_is_stopped():
    rule = '[[rule]]\non = "speaker.timer"\nsteps = [{ device = "lamp", set = "{{ event.change == \'finished\' }}" }]'
    async with adopted(toml=rule) as (speaker, client, _):
        finished = VoiceAssistantTimerEventType.VOICE_ASSISTANT_TIMER_FINISHED
        client.api.send_voice_assistant_timer_event(finished, "1", "Tea", 60, 0, False)
        await until(speaker.is_lamp_on)
        await until(lambda: speaker.played().loud_seconds() > 1.5)

        await speaker.run("stop")
        await speaker.falls_silent()


async def music_plays_pauses_and_stops_with_no_player_declared():
    async with adopted() as (speaker, client, sounds):
        key = client.key(PLAYER)
        client.api.media_player_command(key, media_url=sounds.tone(MUSIC, 3600))
        await client.shows(PLAYER, state=MediaPlayerState.PLAYING)
        await until(lambda: speaker.played().seconds_of(MUSIC) > 1)

        client.api.media_player_command(key, command=MediaPlayerCommand.PAUSE)
        await client.shows(PLAYER, state=MediaPlayerState.PAUSED)
        await speaker.falls_silent()

        before = speaker.played().seconds_of(MUSIC)
        client.api.media_player_command(key, command=MediaPlayerCommand.PLAY)
        await until(lambda: speaker.played().seconds_of(MUSIC) > before + 0.5)
        client.api.media_player_command(key, command=MediaPlayerCommand.STOP)
        await client.shows(PLAYER, state=MediaPlayerState.IDLE)


async def the_volume_is_shared_by_the_number_and_the_player_with_or_without_a_mixer():
    for toml in ["", '[[plugin]]\nuse = "core"\n']:
        async with adopted(toml=toml) as (_, client, _):
            key = client.key(PLAYER)
            client.api.media_player_command(key, volume=0.25)
            await client.shows("Volume", state=25)
            client.api.number_command(client.key("Volume"), 50)
            await client.shows(PLAYER, volume=0.5)

            client.api.media_player_command(key, command=MediaPlayerCommand.MUTE)
            await client.shows(PLAYER, muted=True)
            client.api.media_player_command(key, command=MediaPlayerCommand.UNMUTE)
            await client.shows(PLAYER, muted=False, volume=0.5)


async def it_can_mute_the_microphone_but_not_lift_the_mute():
    async with adopted(toml=UNMUTE) as (speaker, client, _):
        client.api.switch_command(client.key("Mute"), True)
        await client.shows("Mute", state=True)

        client.api.switch_command(client.key("Mute"), False)
        await until(lambda: "builtin.mute_microphone: denied" in speaker.log())
        assert "denied" in (await client.call("unmute")).error_message
        assert (await speaker.status())["microphone"]["muted"]
        await client.shows("Mute", state=True)

        await speaker.run("call", "unmute")
        await client.shows("Mute", state=False)


async def tools_appear_as_entities_of_their_shape():
    async with adopted(toml=TOOLS) as (speaker, client, _):
        assert {name: type(entity).__name__ for name, entity in client.entities.items()} == {
            PLAYER: "MediaPlayerInfo",
            "Volume": "NumberInfo",
            "Mute": "SwitchInfo",
            "Lamp": "SwitchInfo",
            "Fan speed": "NumberInfo",
            "Fan stop": "ButtonInfo",
            "Room temperature": "SensorInfo",
            "Room window open": "BinarySensorInfo",
            "Room air": "TextSensorInfo",
            "Button": "EventInfo",
            "Microphone gain": "NumberInfo",
            "Noise suppression": "SelectInfo",
        }, client.entities
        assert client.entities["Room temperature"].unit_of_measurement == "°C"
        await client.shows("Room temperature", state=21.5)
        await client.shows("Room window open", state=True)
        await client.shows("Room air", state="fresh")

        client.api.switch_command(client.key("Lamp"), True)
        await client.shows("Lamp", state=True)
        assert await speaker.is_lamp_on()
        await until(lambda: "cloud called self.lamp.set: ok" in speaker.log())

        client.api.number_command(client.key("Fan speed"), 4)
        await client.shows("Fan speed", state=4)
        client.api.button_command(client.key("Fan stop"))
        await client.shows("Fan speed", state=0)

        await speaker.run("trigger", "button.press")
        await client.shows("Button", event_type="press")


async def an_action_takes_each_type_and_answers_with_data():
    async with adopted(toml=TOOLS) as (_, client, _):
        answer = await client.call("echo", text="ü", count=-3, ratio=0.1, flag=True)
        assert json.loads(answer.response_data) == {"all": ["ü", -3, 0.1, True]}, answer

        answer = await client.call("lamp_set", on=True, seconds="0")
        assert not answer.success and "invalid_arguments" in answer.error_message, answer
        assert (await client.call("lamp_set", on=True, seconds="")).success


async def a_dangerous_action_waits_for_the_button():
    async with adopted(toml=TOOLS) as (speaker, client, _):
        answer = await client.call("door_unlock")
        assert not answer.success and "needs_confirmation" in answer.error_message, answer
        assert not await speaker.is_lamp_on()

        await speaker.run("trigger", "button.long_press")
        await until(speaker.is_lamp_on)


async def the_policy_hides_tools_and_refuses_music():
    async with adopted(toml=f'{TOOLS}[caller.cloud]\nallow = ["self.room.*"]\n') as (speaker, client, sounds):
        assert "Room air" in client.entities and "Lamp" not in client.entities and not client.actions

        client.api.media_player_command(client.key(PLAYER), media_url=sounds.tone(MUSIC, 1))
        await until(lambda: "builtin.media.play: denied" in speaker.log())
        assert not sounds.requests


async def a_reload_has_it_read_the_entities_again():
    async with rig() as it:
        first = await it.assistant()
        it.speaker.add_tools(TOOLS)
        await it.speaker.run("reload")
        await until(first.closed.is_set)

        second = await it.assistant()
        assert "Room air" in second.entities
        assert second.key("Lamp") == first.key("Lamp")


SCENARIOS = [
    it_presents_itself_as_a_voice_satellite,
    a_client_without_the_key_is_told_so,
    eight_clients_see_each_change_and_a_ninth_is_refused,
    a_turn_sends_the_request_and_plays_the_reply,
    a_question_in_the_reply_continues_the_conversation,
    a_button_ends_a_held_utterance,
    a_stop_ends_a_reply_and_says_so,
    a_reply_that_cannot_be_fetched_names_its_host,
    it_stays_silent_when_another_satellite_heard_the_word,
    an_announcement_plays_after_its_chime_and_can_start_a_conversation,
    a_timer_rings_until_it_is_stopped,
    music_plays_pauses_and_stops_with_no_player_declared,
    the_volume_is_shared_by_the_number_and_the_player_with_or_without_a_mixer,
    it_can_mute_the_microphone_but_not_lift_the_mute,
    tools_appear_as_entities_of_their_shape,
    an_action_takes_each_type_and_answers_with_data,
    a_dangerous_action_waits_for_the_button,
    the_policy_hides_tools_and_refuses_music,
    a_reload_has_it_read_the_entities_again,
    *hearing.SCENARIOS,
]

if __name__ == "__main__":
    sys.exit(asyncio.run(scenarios.run(SCENARIOS)))
