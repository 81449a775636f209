"""The makers' wake word models, which tests/wake/install has installed."""

import subprocess
from pathlib import Path

WAKE = Path(__file__).parent.parent / "wake"


def makers(*arguments):
    return subprocess.check_output([WAKE / "python", WAKE / "makers.py", *arguments])


def say(word):
    """The word, in a voice that the models hear."""
    return makers("say", word)


def files(name):
    """The bytes of a model's manifest, and of the model."""
    folder = Path(makers("models").decode())
    return (folder / f"{name}.json").read_bytes(), (folder / f"{name}.tflite").read_bytes()


def configuration(*names):
    """The keys of `[conversation]` for these models."""
    folder = makers("models").decode()
    tables = ", ".join(f'{{ model = "{folder}/{name}.json" }}' for name in names)
    return f'listen = "wake-word"\nwake_word = [{tables}]\n'
