"""Pickles: read without running code, written so that Python 2.7 can load them."""
