import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from frcnn_tools.proposals.recall import match_greedily
from helpers import proposal_line, run, write_lines


@given(arrays(float, st.tuples(st.integers(0, 5), st.integers(0, 5)), elements=st.integers(0, 9)))
def test_matching_follows_the_definition(overlaps):
    expected, left = [0.0] * len(overlaps), overlaps.copy()
    for _ in range(min(overlaps.shape)):
        row, column = np.unravel_index(left.argmax(), left.shape)
        expected[row] = left[row, column]
        left[row] = left[:, column] = -1
    assert match_greedily(overlaps) == expected


@pytest.fixture
def proposals():
    """The dog at IoU 0.6 and then exactly, the easy cat at exactly 0.7, and nothing for the person."""
    return write_lines(
        "p.jsonl", [proposal_line("a", [[10, 20, 39, 69], [10, 20, 59, 69]]), proposal_line("b", [[20, 10, 89, 59]])]
    )


def test_figures(data, proposals):
    result = run("recall", proposals, data, "--top", "1,2", "--json")
    figures = json.loads(result.stdout)
    assert [round(3 * value) for value in figures["1"]["recall"]] == [2, 2, 2, 1, 1, 0, 0, 0, 0, 0]
    assert [figures["2"][key] for key in ("objects", "ar", "ar_small", "ar_medium", "ar_large")] == [
        3,
        0.5,
        None,
        0.75,
        0,
    ]
    assert "no proposals for 1 image" in result.stderr
    assert run("recall", proposals, data, "--top", "2").stdout.splitlines()[2].split() == [
        "2",
        "50.0",
        "66.7",
        "66.7",
        "33.3",
        "-",
        "75.0",
        "0.0",
    ]


def test_plot_of_several_files(data, proposals):
    Path("_$x^$.jsonl").write_bytes(proposals.read_bytes())
    figures = json.loads(run("recall", proposals, "_$x^$.jsonl", data, "--json", "--plot", "plot.svg").stdout)
    assert list(figures["p.jsonl"]) == ["10", "100", "300"]
    assert "_$x^$.jsonl (AR@300 50.0)" in Path("plot.svg").read_text()
