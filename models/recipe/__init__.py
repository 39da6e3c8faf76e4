"""Trains the bundled models. Run `python -m models.recipe --help` from the checkout."""
