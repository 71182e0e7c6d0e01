"""Outputs of an imaginary CTC model of letters, in which the time of every word is known."""

import struct

import numpy as np

TOKENS = ["<pad>", "|", "'", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
LEAD = 5


def emit(labels, columns):
    """Log-probabilities that give each frame's label nearly all of the mass."""
    outputs = np.full((len(labels), columns), -12.0, np.float32)
    outputs[np.arange(len(labels)), labels] = np.log1p(-(columns - 1) * np.exp(-12))
    return outputs


def speak(text, tokens=TOKENS):
    """After LEAD blanks, a character takes a frame and a blank. "_" is as long a pause."""
    labels = [0] * LEAD
    for letter in text.replace(" ", "|"):
        labels += [0 if letter == "_" else tokens.index(letter), 0]
    return emit(labels + [0] * LEAD, len(tokens))


def frames_of(text):
    """The first frame of each word of `speak(text)`, and the frame after its last."""
    spans, at = [], 0
    for word in text.split(" "):
        if word.strip("_"):
            spans.append((LEAD + 2 * at, LEAD + 2 * (at + len(word)) - 1))
        at += len(word) + 1
    return spans


def archive(matrices):
    """The bytes of a binary table."""
    records = []
    for key, rows in matrices.items():
        matrix = np.asarray(rows, "<f4")
        header = struct.pack("<bibi", 4, matrix.shape[0], 4, matrix.shape[1])
        records.append(key.encode() + b" \0BFM " + header + matrix.tobytes())
    return b"".join(records)
