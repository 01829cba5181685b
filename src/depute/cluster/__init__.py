"""Runs on many machines. Temporal carries ids, and a folder that all of them share holds the rest."""
