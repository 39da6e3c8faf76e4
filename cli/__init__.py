"""The `frcnn` command. Each command imports the library inside its body, so that `--help` is instant."""
