"""Region proposals: models, the proposal layer, files and recall."""
