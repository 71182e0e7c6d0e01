"""The files of a Kaldi model and lang folder that give a lattice's numbers their meaning."""

import os
from collections.abc import Iterable

from ._abi import table as table_abi
from ._library import Handle, StrPath, as_integers, command_flags, encode, lib
from ._object import new_object


class TransitionModel:
    """What transition-ids mean, from a 0.trans_mdl or the head of a final.mdl."""

    def __init__(self, path: StrPath, *, allow_commands: bool = False) -> None:
        self._handle = new_object(table_abi.TYPE_TRANSITION_MODEL)
        arguments = (encode(path), command_flags(allow_commands))
        lib.chl_object_read(self._handle, table_abi.TYPE_TRANSITION_MODEL, *arguments)


class WordBoundaries:
    """Where each phone stands in a word, from a word_boundary.int."""

    def __init__(self, path: StrPath, *, allow_commands: bool = False) -> None:
        arguments = (encode(path), command_flags(allow_commands))
        self._handle = Handle(lib.chl_boundary_table_read, lib.chl_boundary_table_free, *arguments)


class SymbolTable:
    """A table such as words.txt. What it lacks raises KeyError."""

    def __init__(self, path: StrPath, *, allow_commands: bool = False) -> None:
        arguments = (encode(path), command_flags(allow_commands))
        self._handle = Handle(lib.chl_symbol_table_read, lib.chl_symbol_table_free, *arguments)

    def names(self, ids: Iterable[int]) -> list[str]:
        return [self._name(id_) for id_ in as_integers(list(ids), "ids").tolist()]

    def ids(self, names: Iterable[str]) -> list[int]:
        return [self._id(name) for name in names]

    def _name(self, id_: int) -> str:
        if (name := lib.chl_symbol_table_name(self._handle, id_)) is None:
            raise KeyError(id_)
        return os.fsdecode(name)

    def _id(self, name: str) -> int:
        if (id_ := lib.chl_symbol_table_id(self._handle, encode(name))) < 0:
            raise KeyError(name)
        return int(id_)
