"""One workload on depute and on its peers, taking turns."""
