"""Training blobs, as TFFRCNN builds them."""
