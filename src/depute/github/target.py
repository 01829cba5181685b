"""Getting ready to work on a pull request."""

import asyncio
import os
from pathlib import Path
from typing import Any, cast

from msgspec import Struct

from depute.core.errors import GitError, GitHubError, UsageError
from depute.core.json_text import is_inline
from depute.github import fetching
from depute.github.actions import within_checkout
from depute.github.credentials import denials, signed_in
from depute.github.pulls import Description, visit
from depute.github.site import TOKEN_VARIABLES, Site, take_token
from depute.runtime.options import Options
from depute.runtime.places import find_places
from depute.settings.trust import is_trusted
from depute.workspace.git_folders import git_dirs
from depute.workspace.repository import Repository
from depute.workspace.sandbox.folders import remove_tree


class Target(Struct, frozen=True, kw_only=True):
    """A pull request as it was when the run began. Jobs store it, so it holds no secret."""

    site: Site
    number: int
    head: str
    merge_base: str
    folder: str
    is_from_a_fork: bool = False

    @property
    def work_dir(self) -> Path:
        """A checkout of the head."""
        return Path(self.folder, "head")

    @property
    def config_dir(self) -> Path:
        """A checkout of the base branch."""
        return Path(self.folder, "base")

    def confine(self, options: Options) -> Options:
        """Blocks. With these, agents read the head and obey the base."""
        given: dict[str, Any] = {**options, "work_dir": self.work_dir, "config_dir": self.config_dir}
        for name in given.keys() & {"agents", "settings"}:
            given[name] = self.located(given[name])
        for name in given.keys() & {"plugin_dirs", "mcp_config", "add_dirs"}:
            given[name] = list(map(self.located, given[name]))
        return without_token(cast("Options", given))

    def located(self, value: Any) -> Any:
        """The value of a flag that takes a file, or JSON in its place."""
        return str(self.locate(value)) if isinstance(value, str) and not is_inline(value) else value

    def locate(self, path: str) -> Path:
        """A file that a flag names. In Actions the checkout is the pull request's, so it is the base's."""
        whole = Path(os.path.abspath(os.path.expanduser(path)))
        if os.environ.get("GITHUB_ACTIONS") and (name := within_checkout(whole, find_places().root)):
            return self.config_dir / name
        return whole

    def discard(self) -> None:
        """Blocks. After this, the run cannot be resumed."""
        remove_tree(Path(self.folder))


def without_token(options: Options) -> Options:
    """Blocks. With these, no agent finds the token in the environment or in the checkout."""
    root = find_places(options.get("cwd")).root
    try:
        stored = denials(Repository(root, os.environ)) if git_dirs(root) else []
    except GitError as error:
        raise UsageError(f"The settings of the repository in {root} cannot be read: {error}.") from None
    denied = [*(options.get("disallowed_tools") or ()), *stored]
    return options | {"withhold": TOKEN_VARIABLES, "disallowed_tools": denied}


def fetch_target(number: int, *, posts: bool) -> Target:
    """Blocks. Of the repository in the working folder. Raises `UsageError` or `GitHubError`."""
    if not take_token() and posts:
        raise UsageError("Posting needs a token in GH_TOKEN or GITHUB_TOKEN. `gh auth token` prints yours.")
    places = find_places()
    checkout = Repository(places.root, os.environ) if git_dirs(places.root) else None
    remotes = fetching.remotes_of(checkout) if checkout else {}
    site = Site.find(remotes)
    if is_trusted(places) and not any(map(site.is_named_by, remotes.values())):
        raise UsageError(
            f"This folder is trusted, and {site.repository}, which is none of its remotes, would share "
            "that trust. Unset GITHUB_REPOSITORY, or run this from another folder."
        )
    pull = asyncio.run(_describe(site, number))
    base, head = pull.base.sha, pull.head.sha
    is_here = checkout and fetching.has_all_of(checkout, base, head)
    address = str(places.root) if is_here else site.address_among(remotes)
    folder = fetching.new_folder(places.cache)
    try:
        merge_base = fetching.fetch(folder, address, signed_in(site), base=base, head=head)
    except BaseException as error:
        remove_tree(folder)
        if isinstance(error, GitError):
            raise GitHubError(
                f"Pull request {number} of {site.repository} cannot be fetched: {error}."
            ) from None
        raise
    return Target(
        site=site,
        number=number,
        head=head,
        merge_base=merge_base,
        folder=str(folder),
        is_from_a_fork=pull.is_from_a_fork,
    )


async def _describe(site: Site, number: int) -> Description:
    async with visit(site, number) as pull:
        try:
            return await pull.description()
        except GitHubError as error:
            if error.status in (401, 404):
                raise UsageError(str(error)) from None
            raise
