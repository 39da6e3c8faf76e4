"""Pictures, the gallery and plots."""
