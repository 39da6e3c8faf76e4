import pytest
from hypothesis import given
from hypothesis import strategies as st

from frcnn_tools.runs.packed import PackedList, repeated

PATHS = [f"/photos/\udce9/{index}.jpg" for index in range(2500)]
PACKED = PackedList(iter(PATHS))


@given(st.slices(len(PATHS)), st.slices(len(PATHS)))
def test_slices_are_a_lists(first, second):
    assert list(PACKED[first][second]) == PATHS[first][second]
    assert len(PACKED[first]) == len(PATHS[first])


def test_indices_are_a_lists():
    assert [PACKED[::-2][index] for index in (0, 1024, -1)] == [PATHS[::-2][index] for index in (0, 1024, -1)]
    with pytest.raises(IndexError):
        PACKED[len(PATHS)]
    assert not PackedList([])


def test_keys_that_share_only_a_hash_are_not_repeated():
    class Colliding(str):
        def __hash__(self):
            return 1

    assert repeated(["a", "b", "c", "b"], Colliding) == {Colliding("b")}
    assert repeated(PACKED, str) == repeated([], str) == set()
