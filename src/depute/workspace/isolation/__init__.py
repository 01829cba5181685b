"""An agent's own copy of the project: making it, and saving what was done there. Everything here blocks."""
