"""The wake words and the microphone's settings, as Home Assistant chooses them."""

import array
import asyncio
import hashlib
import json
import math
import random

from aioesphomeapi import VoiceAssistantExternalWakeWord

import sound
import wake_words
from daemon import TIMEOUT, until
from rig import adopted, rig


def repeating(*words):
    return sound.silence(2).join([b"", *[wake_words.say(word) for word in words] * 20])


def stored(speaker, name):
    file = speaker.folder / f"state/{name}.json"
    return json.loads(file.read_text())["data"] if file.exists() else {}


async def wakes_twice_for(client, phrase):
    """Where two words take turns, that shows that the other one is not heard."""
    for _ in range(2):
        await client.accept_run(phrase)
        client.send("ERROR", code="stt-no-text-recognized", message="Nothing")
        client.send("RUN_END")


def offer(web, name="alexa", path="/words/mine", **changes):
    """Serves one of the makers' models under the id "mine"."""
    manifest, model = wake_words.files(name)
    web.files |= {f"{path}.json": manifest, f"{path}.tflite": model}
    members = {"id": "mine", "wake_word": json.loads(manifest)["wake_word"], "trained_languages": ["en"]}
    members |= {"model_type": "micro", "model_size": len(model), "model_hash": hashlib.sha256(model).hexdigest()}
    return VoiceAssistantExternalWakeWord(**members | {"url": f"{web.origin}{path}.json"} | changes)


async def listed(client, *offers):
    return await client.api.get_voice_assistant_configuration(TIMEOUT, external_wake_words=list(offers))


async def choose(client, ids, *offers):
    """Does as Home Assistant does, and gives the words that are active afterwards."""
    await listed(client, *offers)
    await client.api.set_voice_assistant_configuration(ids)
    return (await listed(client, *offers)).active_wake_words


async def only_the_chosen_wake_word_starts_a_turn_even_after_a_restart():
    words = wake_words.configuration("okay_nabu", "alexa")
    async with rig(conversation=words, microphone=repeating("okay nabu", "alexa")) as it:
        client = await it.assistant()
        assert [word.wake_word for word in (await listed(client)).available_wake_words] == ["Okay Nabu", "Alexa"]

        await client.api.set_voice_assistant_configuration(["alexa"])
        await until(lambda: stored(it.speaker, "home-assistant").get("wake_words"))
        it.speaker.kill()
        await it.speaker.start()

        client = await it.assistant()
        assert (await listed(client)).active_wake_words == ["alexa"]
        await wakes_twice_for(client, "Alexa")


async def a_downloaded_word_is_heard_and_needs_no_download_after_a_restart():
    async with rig(conversation=wake_words.configuration("okay_nabu"), microphone=repeating("alexa")) as it:
        first = await it.assistant()
        mine = offer(it.web)
        assert await choose(first, ["mine"], mine) == ["mine"]

        # It is closed, as the new word has an entity.
        await until(first.closed.is_set)
        second = await it.assistant()
        assert "Mine sensitivity" in second.entities
        await wakes_twice_for(second, "Alexa")

        await until(lambda: stored(it.speaker, "home-assistant-wake-words"))
        it.speaker.kill()
        await it.speaker.start()
        third = await it.assistant()
        assert (await listed(third, mine)).active_wake_words == ["mine"]
        await wakes_twice_for(third, "Alexa")
        assert len(it.web.requests) == 2, it.web.requests


async def a_downloaded_word_that_is_no_longer_chosen_is_dropped():
    async with rig(conversation=wake_words.configuration("okay_nabu")) as it:
        await choose(await it.assistant(), ["mine"], offer(it.web))
        await until(lambda: stored(it.speaker, "home-assistant-wake-words"))

        await (await it.assistant()).api.set_voice_assistant_configuration(["okay_nabu"])
        await until(lambda: not stored(it.speaker, "home-assistant-wake-words"))
        client = await it.assistant()
        assert [word.id for word in (await listed(client)).available_wake_words] == ["okay_nabu"]
        assert "Mine sensitivity" not in client.entities


async def a_downloaded_word_is_renewed_when_its_model_changes():
    async with rig(conversation=wake_words.configuration("okay_nabu"), microphone=repeating("alexa")) as it:
        await choose(await it.assistant(), ["mine"], offer(it.web, "hey_jarvis"))

        client = await it.assistant()
        assert (await listed(client, offer(it.web, "alexa"))).active_wake_words == ["mine"]
        await wakes_twice_for(client, "Alexa")


async def a_download_that_fails_leaves_the_old_word_on_and_says_why():
    async with adopted(conversation=wake_words.configuration("okay_nabu")) as (speaker, client, web):
        junk = offer(web, path="/junk", model_hash=hashlib.sha256(b"junk").hexdigest())
        large = offer(web, path="/large")
        web.files |= {"/junk.tflite": b"junk", "/large.tflite": bytes(2**20 + 1)}
        failures = {
            "HTTP 404": offer(web, url=f"{web.origin}/missing.json"),
            "not the one that was offered": offer(web, model_hash="00"),
            "not a TensorFlow Lite model": junk,
            "limit of 1 MiB": large,
            "HTTP server": offer(web, url="file:///words/mine.json"),
        }

        for reason, mine in failures.items():
            assert await choose(client, ["mine"], mine) == ["okay_nabu"]
            notice = (await speaker.status())["cloud"]["notice"]
            assert '"mine"' in notice and reason in notice, notice


async def the_list_is_given_while_a_download_hangs():
    async with adopted(conversation=wake_words.configuration("okay_nabu")) as (_, client, web):
        mine = offer(web)
        web.files["/words/mine.tflite"] = None
        assert await choose(client, ["mine"], mine) == ["okay_nabu"]


async def no_word_is_taken_where_none_is_configured_or_the_policy_forbids_it():
    async with adopted() as (_, client, web):
        assert await choose(client, ["mine"], offer(web)) == []
        assert not web.requests

    policy = '[caller.cloud]\nallow = ["self.lamp.*"]\n'
    async with adopted(conversation=wake_words.configuration("okay_nabu"), toml=policy) as (_, client, web):
        assert await choose(client, ["mine"], offer(web)) == ["okay_nabu"]
        assert not web.requests


async def a_higher_sensitivity_makes_a_word_heard():
    # No score is above this cutoff.
    words = wake_words.configuration("alexa").replace(" }", ", cutoff = 0.9999 }")
    async with adopted(conversation=words, microphone=repeating("alexa")) as (_, client, _):
        await client.shows("Alexa sensitivity", state=0)
        await asyncio.sleep(6)
        assert client.news.empty()

        client.api.number_command(client.key("Alexa sensitivity"), 30)
        await client.shows("Alexa sensitivity", state=30)
        await wakes_twice_for(client, "Alexa")


async def level_of_a_request(speaker, client):
    """In decibels, in its third second."""
    await speaker.run("talk")
    await client.accept_run()
    await client.receive_audio(3)
    samples = array.array("h", client.audio[64_000:96_000])
    await speaker.run("stop")
    await client.expect("stop", True)
    return 10 * math.log10(sum(sample**2 for sample in samples) / len(samples))


async def gain_and_noise_suppression_change_what_is_sent_even_after_a_restart():
    numbers = random.Random(1)
    hiss = array.array("h", (numbers.randint(-1000, 1000) for _ in range(16_000))).tobytes() * 120
    async with rig(microphone=hiss) as it:
        client = await it.assistant()
        await client.shows("Noise suppression", state="Off")
        plain = await level_of_a_request(it.speaker, client)

        client.api.number_command(client.key("Microphone gain"), 6)
        await client.shows("Microphone gain", state=6)
        assert abs(await level_of_a_request(it.speaker, client) - plain - 6) < 0.2

        client.api.select_command(client.key("Noise suppression"), "High")
        await until(lambda: stored(it.speaker, "home-assistant").get("noise_suppression"))
        it.speaker.kill()
        await it.speaker.start()
        client = await it.assistant()
        await client.shows("Microphone gain", state=6)
        await client.shows("Noise suppression", state="High")
        assert await level_of_a_request(it.speaker, client) < plain + 6 - 10


async def a_setting_stays_as_it_is_for_a_wrong_value_or_against_the_policy():
    for toml, value, code in [("", 21, "invalid_arguments"), ('[caller.cloud]\nallow = ["self.lamp.*"]', 6, "denied")]:
        async with adopted(toml=toml) as (speaker, client, _):
            await client.shows("Microphone gain", state=0)
            client.api.number_command(client.key("Microphone gain"), value)

            await until(lambda: len(client.history("Microphone gain")) == 2)
            await client.shows("Microphone gain", state=0)
            await until(lambda code=code: f"builtin.tune_microphone: {code}" in speaker.log())


SCENARIOS = [
    only_the_chosen_wake_word_starts_a_turn_even_after_a_restart,
    a_downloaded_word_is_heard_and_needs_no_download_after_a_restart,
    a_downloaded_word_that_is_no_longer_chosen_is_dropped,
    a_downloaded_word_is_renewed_when_its_model_changes,
    a_download_that_fails_leaves_the_old_word_on_and_says_why,
    the_list_is_given_while_a_download_hangs,
    no_word_is_taken_where_none_is_configured_or_the_policy_forbids_it,
    a_higher_sensitivity_makes_a_word_heard,
    gain_and_noise_suppression_change_what_is_sent_even_after_a_restart,
    a_setting_stays_as_it_is_for_a_wrong_value_or_against_the_policy,
]
