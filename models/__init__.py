"""The bundled models. README.md is their model card."""
