"""Checking reports, and building receipts from the record."""
