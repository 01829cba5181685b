"""A run as one HTML file that needs nothing else."""

from depute.views.page.building import Subject, build_page
from depute.views.page.shapes import Outcome

__all__ = ["Outcome", "Subject", "build_page"]
