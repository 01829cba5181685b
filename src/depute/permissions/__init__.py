"""The gate. Parsing, deciding and asking are separate, and decisions are pure functions."""
