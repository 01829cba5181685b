"""The types that every layer shares, and the Protocols that join the layers."""
