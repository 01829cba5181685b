"""`python -m benchmarks.commands [NAME...]`, from the project's root."""

import sys

from benchmarks.commands import MEASURES
from benchmarks.measuring import measure_each

measure_each([each for each in MEASURES if each.__name__ in sys.argv[1:]] or MEASURES)
