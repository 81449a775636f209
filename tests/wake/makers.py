"""The makers' engine, and audio to hold ours against it. Audio is raw, of 16 bits at 16 kHz.

models             prints pymicro-wakeword's folder
say TEXT           prints speech
trial              prints every wake word, and then noise
score MANIFEST     prints the makers' scores for stdin
delay MANIFEST     prints the milliseconds from the end of stdin's word to the makers' detection
compare COMMAND... fails unless `COMMAND MANIFEST` gives the makers' scores for the trial
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pymicro_wakeword
from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures

ESPEAK_RATE = 22_050
WAV_HEADER = 44
LOUD = 384
MODELS = Path(pymicro_wakeword.__file__).parent / "models"


def resample(speech: np.ndarray) -> np.ndarray:
    """From the rate of espeak-ng to 16 kHz, at the same loudness."""
    length = len(speech) * 16_000 // ESPEAK_RATE
    return np.fft.irfft(np.fft.rfft(speech), length) * length / len(speech)


def say(text: str) -> bytes:
    """Speaks the text, which may hold SSML."""
    wav = subprocess.check_output(["espeak-ng", "--stdout", "-m", "-s", "150", text])
    speech = np.trim_zeros(np.frombuffer(wav[WAV_HEADER:], "<i2"))
    return (resample(speech) * 0.55).astype("<i2").tobytes()


def trial() -> bytes:
    """Every wake word, and then noise from the faintest to the loudest.

    Several voices say "Hey Jarvis": only that model has channels that are rounded otherwise, and
    that shows in few of its words.
    """
    variants = ("f1", "f2", "f3", "f4", "m2", "m3")
    voices = "".join(f'<voice name="en-us+{variant}">Hey Jarvis.</voice> ' for variant in variants)
    speech = say(f"Okay nabu. Alexa. Hey my croft. {voices}")

    random = np.random.default_rng(1)
    noise = [random.integers(-peak, peak + 1, 4000) for peak in (2, 300, 32_767)]
    noise.append(np.full(1000, -32_768))
    silence = bytes(48_000)
    return silence + speech + silence + np.concatenate(noise).astype("<i2").tobytes()


def score(manifest: str, audio: bytes) -> list[float | None]:
    """The makers' scores, without the zeros between two runs and before the window is full."""
    model = MicroWakeWord.from_config(manifest)
    frames = MicroWakeWordFeatures().process_streaming(audio)
    scores = [model.process_streaming_prob(frame) for frame in frames]
    return scores[model.stride - 1 :: model.stride][model.sliding_window_size - 1 :]


def delay(manifest: str, word: bytes) -> float:
    """The time that the model needs to be sure. The word has the rate of espeak-ng."""
    speech = np.frombuffer(word, "<i2")
    audio = np.pad(resample(speech), 48_000).astype("<i2")
    last_sound = int(np.flatnonzero(np.abs(audio) > LOUD)[-1])

    model, features = MicroWakeWord.from_config(manifest), MicroWakeWordFeatures()
    for end in range(160, len(audio), 160):
        frames = features.process_streaming(audio[end - 160 : end].tobytes())
        if any(model.process_streaming(frame) for frame in frames):
            return (end - last_sound) / 16
    sys.exit("the word was not detected")


def compare(command: list[str]) -> None:
    audio = trial()
    for manifest in sorted(MODELS.glob("*.json")):
        ours = subprocess.check_output([*command, manifest], input=audio).split()
        theirs = score(str(manifest), audio)
        differing = np.abs(np.array(ours, dtype=float) - np.array(theirs)) > 1e-6
        print(f"{manifest.stem}: {differing.sum()} of {len(differing)} scores differ")
        if differing.any():
            sys.exit(1)


match sys.argv[1:]:
    case ["models"]:
        print(MODELS, end="")
    case ["say", text]:
        sys.stdout.buffer.write(say(text))
    case ["trial"]:
        sys.stdout.buffer.write(trial())
    case ["compare", *command]:
        compare(command)
    case ["score", manifest]:
        print(score(manifest, sys.stdin.buffer.read()))
    case ["delay", manifest]:
        print(delay(manifest, sys.stdin.buffer.read()))
    case _:
        sys.exit(__doc__)
