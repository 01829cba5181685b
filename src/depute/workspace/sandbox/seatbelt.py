"""Enforces a policy with Seatbelt, on macOS. In a profile the last rule that matches decides."""

from collections.abc import Iterator
from pathlib import Path

from depute.workspace.sandbox.policy import Access, Policy
from depute.workspace.sandbox.process import Launch

PROGRAM = "/usr/bin/sandbox-exec"

# With no other Mach service in reach, `open`, `osascript` and `launchctl` cannot act for a command.
_CONFINED = """\
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read ipc-posix-sem)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper"))"""
_NETWORK = """\
(allow network* system-socket)
(allow mach-lookup
  (global-name "com.apple.SecurityServer")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.networkd")
  (global-name "com.apple.ocspd")
  (global-name "com.apple.trustd")
  (global-name "com.apple.trustd.agent"))"""
_DEVICES = """\
(deny file-read-data file-write* (subpath "/dev"))
(allow file-read-data file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/random") (literal "/dev/urandom")
  (literal "/dev/dtracehelper") (subpath "/dev/fd"))"""
# This is how one process reads another's environment, and depute's holds the providers' keys.
_OTHERS_ENVIRONMENTS = '(deny sysctl-read (sysctl-name-prefix "kern.procargs"))'

# A rule for one operation outranks any rule for a wildcard, so every path's rules name the same ones.
_READING = "file-read-data file-read-xattr file-map-executable"
_WRITING = "file-write* file-link"


def launch(policy: Policy) -> Launch:
    # Paths travel as parameters, so no character in one can be read as part of the profile.
    names = {path: f"PATH_{count}" for count, path in enumerate([*policy.rules, *policy.pinned()])}
    parameters = [f"-D{name}={path}" for path, name in names.items()]
    return Launch(
        cwd=policy.cwd,
        environ=policy.environ_naming_index(),
        around_shell=(PROGRAM, "-p", "\n".join(_profile(policy, names)), *parameters, "--"),
    )


def _profile(policy: Policy, names: dict[Path, str]) -> Iterator[str]:
    yield "(version 1)"
    yield "(allow default)" if policy.ordinary else _CONFINED
    yield _OTHERS_ENVIRONMENTS
    yield "(allow file-read-metadata)"  # Resolving a path looks at each folder on the way, hidden or not.
    for path, access in policy.rules.items():
        beneath = f'(subpath (param "{names[path]}"))'
        yield f"({'deny' if access is Access.HIDDEN else 'allow'} {_READING} {beneath})"
        yield f"({'allow' if access is Access.WRITE else 'deny'} {_WRITING} {beneath})"
    for folder in (*policy.pinned(), *policy.paths(Access.WRITE)):
        yield f'(deny file-write-unlink (literal (param "{names[folder]}")))'
    if not policy.ordinary:
        yield _DEVICES
        if policy.network:
            yield _NETWORK
