"""Ranks likely faults in a dataset's labels by comparing them with proposals."""
