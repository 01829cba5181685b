"""Runs on many machines. Temporal carries ids, and a folder that all of them share holds the rest."""

from importlib.util import find_spec

from depute.core.errors import UsageError


def require_temporal() -> None:
    """Call it before importing a module that needs the extra."""
    if not find_spec("temporalio"):
        raise UsageError('A cluster needs `pip install ".[cluster]"`, in a clone of depute.')


def runtime_class() -> type:
    """What `depute.Runtime(cluster=...)` makes."""
    require_temporal()
    from depute.cluster.api import ClusterRuntime

    return ClusterRuntime
