"""Makes train/ and test/ beside this file, with espeak-ng. The two share no voice."""

import io
import subprocess
from pathlib import Path

import numpy as np
import soundfile
import soxr

RATE = 8000
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
SETS = {
    "train": (180, ["m1", "m2", "m3", "m5", "m6", "f1", "f2", "f4", "f5"]),
    "test": (16, ["m4", "m7", "f3"]),
}


def say(text, voice, rng):
    options = ["-v", f"en-us+{voice}", "-s", rng.integers(150, 210), "-p", rng.integers(30, 70)]
    wave = subprocess.check_output(["espeak-ng", "--stdout", *map(str, options), text])
    samples, rate = soundfile.read(io.BytesIO(wave))
    samples = np.pad(np.trim_zeros(soxr.resample(samples, rate, RATE).round(4)), RATE // 10)
    return samples * rng.uniform(0.3, 0.8) + rng.normal(0, 0.002, len(samples))


def main():
    rng = np.random.default_rng(0)
    for name, (count, voices) in SETS.items():
        folder = Path(__file__).parent / name
        folder.mkdir(exist_ok=True)
        texts = [" ".join(rng.choice(DIGITS, rng.integers(2, 5))) for _ in range(count)]
        takes = [say(text, voices[i % len(voices)], rng) for i, text in enumerate(texts)]
        times = np.cumsum([0, *map(len, takes)]) / RATE
        soundfile.write(folder / "audio.ogg", np.concatenate(takes), RATE, "OPUS")
        keys = [f"{name}-{i:03}" for i in range(count)]
        spans = [f"{name} {times[i]:.2f} {times[i + 1]:.2f}" for i in range(count)]
        (folder / "wav.scp").write_text(f"{name} data/digits/{name}/audio.ogg\n")
        for file, values in (("text", texts), ("segments", spans)):
            lines = [f"{key} {value}\n" for key, value in zip(keys, values, strict=True)]
            (folder / file).write_text("".join(lines))


if __name__ == "__main__":
    main()
