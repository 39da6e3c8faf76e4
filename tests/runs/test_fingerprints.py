import shutil
from pathlib import Path

import numpy as np

from frcnn_tools.runs.fingerprints import digest, fingerprint, fingerprint_of


def test_a_copy_keeps_its_fingerprint_and_any_edit_changes_it():
    data = bytes(1_000_000)
    Path("a").write_bytes(data)
    assert fingerprint(shutil.copy("a", "b")) == fingerprint("a") == fingerprint_of(data)
    for place in (0, 500_000, 999_999):
        Path("b").write_bytes(data[:place] + b"x" + data[place + 1 :])
        assert fingerprint("b") != fingerprint("a")
    assert fingerprint("missing") is fingerprint(".") is None


def test_digests_tell_parts_and_shapes_apart():
    cases = [("ab", "c"), ("a", "bc"), (np.zeros(4),), (np.zeros((2, 2)),), (np.ones(4),), (1,), ("1",)]
    assert len({digest(*parts) for parts in cases}) == len(cases)
