"""The far ends of snd-aloop: a listener at the loudspeaker, and a voice at the microphone."""

import subprocess
import time
import wave
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from system import eventually, run

RATE = 48000
LOUD = 1000
BLOCKS_PER_SECOND = 50


class Form(NamedTuple):
    format: str
    rate: int
    channels: int


PLAIN = Form("S16_LE", RATE, 1)


def envelope(samples: Sequence[int], rate: int) -> list[int]:
    """The peak of the 60 ms around each 20 ms, from the first sound to the last."""
    size = rate // BLOCKS_PER_SECOND
    peaks = [max(samples[start : start + size]) for start in range(0, len(samples), size)]
    peaks = [max(peaks[max(index - 1, 0) : index + 2]) for index in range(len(peaks))]
    loud = [index for index, peak in enumerate(peaks) if peak > LOUD]
    return peaks[loud[0] : loud[-1] + 1] if loud else []


def read_wav(path: Path) -> tuple[Sequence[int], int]:
    with wave.open(str(path)) as file:
        return array("h", file.readframes(file.getnframes())), file.getframerate()


def synthesise(words: str) -> Path:
    path = Path("/run/speech.wav")
    run("espeak-ng", "-v", "en-us", "-w", path, words)
    return path


def likeness(wanted: list[int], heard: list[int]) -> float:
    """The best correlation of one envelope with any stretch of the other."""

    def centred(values: list[int]) -> list[float]:
        mean = sum(values) / len(values)
        length = sum((value - mean) ** 2 for value in values) ** 0.5 or 1
        return [(value - mean) / length for value in values]

    pattern, padded = centred(wanted), [0] * 5 + heard + [0] * 5
    stretches = (
        centred(padded[start : start + len(wanted)])
        for start in range(len(padded) - len(wanted) + 1)
    )
    return max(
        (sum(a * b for a, b in zip(pattern, stretch, strict=True)) for stretch in stretches),
        default=0,
    )


def is_spoken_in(words: str, heard: list[int]) -> bool:
    score = likeness(envelope(*read_wav(synthesise(words))), heard)
    print(f"likeness {score:.2f}: {words}")
    return score > 0.85


@contextmanager
def far_end(
    program: str, cable: str, form: Form, *options: object
) -> Iterator[subprocess.Popen[bytes]]:
    """The end of a cable that opens first fixes its format, so the card offers no other."""
    eventually(lambda: not is_open(cable), "the daemon to let go of the card")
    device, slave = (
        program + "_end",
        f'pcm "hw:Loopback,{cable}" format {form.format} rate {form.rate}',
    )
    Path.home().joinpath(".asoundrc").write_text(
        f"pcm.{device} {{ type plug slave {{ {slave} channels {form.channels} }} }}"
    )
    command = [
        program,
        "--quiet",
        f"--device={device}",
        "--format=S16_LE",
        "--file-type=raw",
        *map(str, options),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        try:
            eventually(lambda: is_open(cable), f"{program} to start")
            yield process
        finally:
            process.terminate()


def is_open(cable: str) -> bool:
    """Whether either end of a cable, such as "1,0", has chosen a format."""
    number, ends = cable[-1], ("pcm0p", "pcm1c")
    return any(
        "format" in Path(f"/proc/asound/Loopback/{end}/sub{number}/hw_params").read_text()
        for end in ends
    )


@contextmanager
def speaking(words: str, form: Form) -> Iterator[Callable[[], object]]:
    """Gives a function that says the words into the microphone, and returns when they are over."""
    samples, rate = read_wav(synthesise(words))
    with far_end("aplay", "0,1", form, f"--rate={rate}") as player:
        yield lambda: player.communicate(
            bytes(rate) + array("h", samples).tobytes() + bytes(rate), timeout=60
        )


class Listener:
    path = Path("/run/loudspeaker.raw")

    def heard(self) -> list[int]:
        """Waits for a sound and then a second of silence."""

        def is_over() -> bool:
            time.sleep(0.5)
            samples = self._samples()
            return max(samples[-RATE::16], default=0) < LOUD < max(samples[::16], default=0)

        eventually(is_over, "a sound to end")
        return envelope(self._samples()[::3], RATE // 3)

    def _samples(self) -> Sequence[int]:
        data = self.path.read_bytes()
        return array("h", data[: len(data) // 2 * 2])


@contextmanager
def listening(form: Form = PLAIN) -> Iterator[Listener]:
    Listener.path.unlink(missing_ok=True)
    with far_end("arecord", "1,0", form, f"--rate={RATE}", Listener.path):
        eventually(Listener.path.exists, "the recording to begin")
        yield Listener()
