"""Lists of millions of paths, in little memory."""

import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from itertools import islice
from typing import TypeVar, overload

import numpy as np
from zlib_ng import zlib_ng

T = TypeVar("T")
_BLOCK = 1024


class PackedList(Sequence[T]):
    """A read-only list, held in compressed blocks. It is quick to go through in order, and its slices are views."""

    def __init__(self, items: Iterable[T]) -> None:
        self._blocks: list[bytes] = []
        waiting, count = iter(items), 0
        while block := list(islice(waiting, _BLOCK)):
            self._blocks.append(zlib_ng.compress(pickle.dumps(block), 1))
            count += len(block)
        self._indices = range(count)

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[T]:
        unpacked, block = -1, []
        for index in self._indices:
            if index // _BLOCK != unpacked:
                unpacked = index // _BLOCK
                block = pickle.loads(zlib_ng.decompress(self._blocks[unpacked]))
            yield block[index % _BLOCK]

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> "PackedList[T]": ...
    def __getitem__(self, index: int | slice) -> "T | PackedList[T]":
        if not isinstance(index, slice):
            return next(iter(self[self._indices.index(self._indices[index]) :]))
        view = copy(self)
        view._indices = self._indices[index]
        return view


def repeated(items: Sequence[T], key: Callable[[T], str]) -> set[str]:
    """The keys that several items have. Only the keys whose hashes repeat are held at once."""
    hashes = np.fromiter(map(hash, map(key, items)), np.int64, len(items))
    hashes.sort()
    suspects = set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())
    uses = Counter(text for text in map(key, items) if hash(text) in suspects) if suspects else {}
    return {text for text, count in uses.items() if count > 1}
