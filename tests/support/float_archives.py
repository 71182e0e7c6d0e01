"""Binary archives of float32 matrices, read and written without the code under test."""

import struct

import numpy as np

HEADER = struct.Struct("<5sbibi")


def write_matrices(path, matrices):
    with path.open("wb") as archive:
        for key, matrix in matrices.items():
            rows, columns = matrix.shape
            archive.write(f"{key} ".encode() + HEADER.pack(b"\0BFM ", 4, rows, 4, columns))
            archive.write(matrix.astype("<f4").tobytes())


def read_matrices(path):
    data, matrices, at = path.read_bytes(), {}, 0
    while at < len(data):
        space = data.index(b" ", at)
        token, _, rows, _, columns = HEADER.unpack_from(data, space + 1)
        assert token == b"\0BFM "
        values = np.frombuffer(data, "<f4", rows * columns, space + 1 + HEADER.size)
        matrices[data[at:space].decode()] = values.reshape(rows, columns).copy()
        at = space + 1 + HEADER.size + values.nbytes
    return matrices
