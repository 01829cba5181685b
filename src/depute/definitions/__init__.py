"""Finding agent files, and reading what their authors meant."""
