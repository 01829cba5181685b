"""The version of depute, for the layers that cannot import the package itself."""

VERSION = "0.9.0"
