"""What agents changed: recording it, showing it, applying it and undoing it. Everything here blocks."""
