import frcnn_tools


def test_every_export_exists():
    assert all(callable(getattr(frcnn_tools, name)) for name in frcnn_tools.__all__)
