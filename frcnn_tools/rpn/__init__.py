"""Runs a region proposal network: its session, its description and the one proposal layer."""
