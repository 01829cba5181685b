"""Reading what users and projects have set: settings, trust and instructions."""
