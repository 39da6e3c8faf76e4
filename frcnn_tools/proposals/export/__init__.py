"""Turns proposals into a model-labelled dataset that a labelling tool opens, or into crops."""
