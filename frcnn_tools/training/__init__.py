"""Trains a dense head on a frozen int8 trunk. Needs PyTorch."""
