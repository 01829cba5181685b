"""From the flags of `depute schedule add` to a template in the store. All of it blocks."""

import os
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from depute.cluster import founding
from depute.cluster.chartering import check_options, draw_charter
from depute.cluster.papers import Charter, Job
from depute.cluster.preferences import notices_on_settings
from depute.cluster.schedules import sweeping
from depute.cluster.schedules.templates import Shelf, Template, check_name
from depute.cluster.schedules.timing import Timing
from depute.cluster.shipping.cloning import upstream_of
from depute.cluster.shipping.remotes import Remote, local_path, repository_at
from depute.cluster.store import Store
from depute.core.errors import GitError, UsageError
from depute.runtime.options import Options
from depute.runtime.setup import Setup, load_setup


class Wish(Struct, frozen=True, kw_only=True):
    name: str
    timing: Timing
    job: Job
    """Its items are only the lines."""
    patterns: tuple[str, ...]
    repository: str | None
    wants_snapshot: bool


class Draft(Struct, frozen=True, kw_only=True):
    name: str
    template: Template
    store: Store
    setup: Setup
    notices: list[str]

    def shelve(self) -> list[str]:
        """Gives more notices. Raises `UsageError` or `StorageError`."""
        shelf = Shelf.of(self.store, self.name)
        if shelf.folder.exists():
            raise in_use(self.name)
        with founding.drafting(self.store, shelf.folder) as folder:
            (draft := Shelf(folder)).save(self.template)
            if self.template.remote:
                return []
            return founding.take_snapshot(self.setup, draft.snapshot, self.template.job)


def in_use(name: str) -> UsageError:
    return UsageError(
        f"There is a schedule {name} already. To change it, first use `depute schedule remove`."
    )


def draw(wish: Wish, options: Options) -> Draft:
    """Raises `UsageError` for whatever `depute run --cluster` would refuse."""
    check_name(wish.name)
    check_options(options)
    setup = load_setup(options)
    charter, places = draw_charter(setup), setup.places
    upstream = None if wish.wants_snapshot else _upstream(setup, is_needed=wish.repository is None)
    remote = upstream if wish.repository is None else repository_at(wish.repository, "--repo")
    is_the_projects = remote is None or (upstream is not None and remote.url == upstream.url)
    job = sweeping.with_matches(wish.job, wish.patterns, places.cwd) if is_the_projects else wish.job
    founding.vet(job, setup)
    if not (founding.needs_tree(job) or (wish.patterns and not is_the_projects)):
        if wish.repository is not None:
            raise UsageError("Every item is a repository, so --repo would have no use. Drop it.")
        remote = None
    if remote:
        sweeping.check_are_relative(wish.patterns)
        if is_the_projects:
            sweeping.on_a_clone(wish.job, wish.patterns, places.cwd, places.root)
        # Another ref of the same repository may be a stranger's pull request.
        is_trusted, subfolder = charter.is_trusted and remote == upstream, charter.subfolder
        charter = replace(charter, is_trusted=is_trusted, subfolder=subfolder if is_the_projects else ".")
    store = Store.open(options.get("store"), places) if remote else founding.store_for(setup, job)
    template = Template(
        id=os.urandom(4).hex(),
        timing=wish.timing,
        charter=charter,
        manifest=founding.manifest_for(setup, store),
        job=wish.job if remote else job,
        remote=remote,
        patterns=wish.patterns if remote else (),
    )
    notices = [*setup.notices, *notices_on_settings(setup), *_notices(wish, remote, charter, setup)]
    return Draft(name=wish.name, template=template, store=store, setup=setup, notices=notices)


def _upstream(setup: Setup, *, is_needed: bool) -> Remote | None:
    try:
        return upstream_of(setup.places.root, setup.environ)
    except GitError as error:
        if not is_needed:
            return None
        advice = "Name one with --repo, or use --snapshot."
        raise UsageError(f"This project's upstream cannot be told: {error}. {advice}") from None


def _notices(wish: Wish, remote: Remote | None, charter: Charter, setup: Setup) -> Iterator[str]:
    if wish.timing.names_day_and_weekday:
        yield "It fires only where both the day and the weekday fit. cron would fire on either."
    if remote and local_path(remote):
        yield f"{remote.url} is a folder, so every worker needs it at that path."
    if setup.trusted and not charter.is_trusted:
        yield f"{remote} is not this branch's upstream, so your trust in this folder does not cover it."
