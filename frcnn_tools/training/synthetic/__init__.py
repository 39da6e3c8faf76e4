"""Drawn scenes, in which everything is labelled. They teach what an object is, whatever its kind."""
