"""Installs the peers, and then runs the comparison where there is no network but loopback."""

import subprocess
import sys

from benchmarks.fan_out.contenders import CONTENDERS

for contender in CONTENDERS:
    contender.install()
offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
sys.exit(subprocess.call([*offline, sys.executable, "-m", "benchmarks.fan_out.comparison", *sys.argv[1:]]))
