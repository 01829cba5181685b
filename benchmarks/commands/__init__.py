"""What each command and the Python API cost on a small input, a usual one, and one ten times the usual.

The projects are the source of installed packages. The agents are the bundled ones, or those in the folder
that `AGENT_FILES` names. The model is scripted, on loopback, and its own time is not counted.
"""

from benchmarks.commands import api, catalogs, histories, runs, workflows
from benchmarks.commands.scaling import at_three_sizes

MEASURES = [
    at_three_sizes(scenario)
    for module in (runs, catalogs, histories, workflows, api)
    for scenario in module.SCENARIOS
]
