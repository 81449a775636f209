"""Measures the built-in detector beside pymicro-wakeword: wake_word.py PROGRAM CORPUS.

It fails on a score that differs, on more CPU, or on over one false wake. A missed word does not
fail it, as that depends on the model.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
from common import MODELS, RATE, Audio, clips, pcm, pink_noise, rms, run
from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures

SLOT = 4 * RATE
# A score comes every 30 ms, from the 170th millisecond on.
SCORE_SAMPLES = 480
FIRST_SCORE = 2720
QUIET_ROOM = 10 ** (-70 / 20)


def our_scores(program: Path, manifest: Path, audio: bytes) -> tuple[Audio, float]:
    """The scores, and the seconds of CPU for them, the program's start and pipes included."""
    before = sum(os.times()[2:4])
    scores = np.array(run(program, manifest, given=audio), dtype=float)
    return scores, sum(os.times()[2:4]) - before


def their_scores(manifest: Path, audio: bytes) -> tuple[Audio, float]:
    model = MicroWakeWord.from_config(manifest)
    features = MicroWakeWordFeatures()

    before = time.process_time()
    scores = [model.process_streaming_prob(frame) for frame in features.process_streaming(audio)]
    spent = time.process_time() - before

    runs = scores[model.stride - 1 :: model.stride]
    return np.array(runs[model.sliding_window_size - 1 :]), spent


def spoken(words: list[Audio], noise: float) -> bytes:
    """Each word two seconds into a slot of its own, at one level."""
    audio = pink_noise(SLOT * len(words), noise, np.random.default_rng(1))
    for slot, word in enumerate(words):
        audio[slot * SLOT + 2 * RATE :][: len(word)] += (word * 0.05 / rms(word))[: 2 * RATE]
    return pcm(audio)


def wakes(scores: Audio, cutoff: float) -> list[int]:
    """The sample at which each wake came. High scores less than a second apart are one wake."""
    high = np.flatnonzero(scores > cutoff) * SCORE_SAMPLES + FIRST_SCORE
    return [int(sample) for sample in high[np.diff(high, prepend=-2 * RATE) > RATE]]


def words_heard(scores: Audio, cutoff: float) -> int:
    """How many slots have a wake."""
    return len({sample // SLOT for sample in wakes(scores, cutoff)})


def measure(program: Path, corpus: Path, manifest: Path, other: bytes) -> bool:
    """Prints one model's row of the table, and says whether it meets the targets."""
    cutoff = json.loads(manifest.read_text())["micro"]["probability_cutoff"]
    words = clips(corpus / manifest.stem)
    recordings = [spoken(words, QUIET_ROOM), spoken(words, 0.05 / 10**0.5), other]
    our_runs = [our_scores(program, manifest, audio) for audio in recordings]
    their_runs = [their_scores(manifest, audio) for audio in recordings]
    ours, our_cpu = zip(*our_runs, strict=True)
    theirs, their_cpu = zip(*their_runs, strict=True)

    clean = words_heard(ours[0], cutoff)
    noisy = words_heard(ours[1], cutoff)
    false = len(wakes(ours[2], cutoff))
    differs = np.abs(np.concatenate(ours) - np.concatenate(theirs)) > 1e-6
    seconds = sum(len(audio) for audio in recordings) / 2 / RATE

    print(
        f"| `{manifest.stem}` | {clean} of {len(words)} | {noisy} of {len(words)} | {false} "
        f"| {differs.sum()} of {len(differs)} "
        f"| {sum(our_cpu) / seconds:.2%} | {sum(their_cpu) / seconds:.2%} |",
        flush=True,
    )
    if clean < 0.95 * len(words):
        print(f"{manifest.stem} heard under 95% of the clean words.", file=sys.stderr)
    return false <= 1 and not differs.any() and sum(our_cpu) <= sum(their_cpu)


def main(program: Path, corpus: Path) -> bool:
    other = b"".join(pcm(minute) for minute in clips(corpus / "other"))
    print(f"| Model | Clean | At 10 dB | False wakes in {len(other) // 120 // RATE} min ", end="")
    print("| Scores that differ | CPU | pymicro-wakeword's CPU |\n" + "|---" * 7 + "|")
    met = [measure(program, corpus, manifest, other) for manifest in sorted(MODELS.glob("*.json"))]
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1]), Path(sys.argv[2])) else "A target was missed.")
