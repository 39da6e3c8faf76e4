"""Proposal file formats."""
