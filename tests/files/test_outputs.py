from pathlib import Path

import pytest

from frcnn_tools import FrcnnError
from frcnn_tools.files.outputs import new_file


def test_a_failed_write_keeps_the_old_file():
    Path("a").write_text("old")
    with pytest.raises(FrcnnError, match="--force"), new_file(Path("a"), False):
        pass
    with pytest.raises(KeyboardInterrupt), new_file(Path("a"), True) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a", "old")]
