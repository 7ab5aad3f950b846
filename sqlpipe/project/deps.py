"""`deps`: installs packages from the Hub, git, an archive or a folder. A failure leaves the installed ones alone."""

import io
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import httpx
import yaml as pyyaml

from sqlpipe.dbt import versions
from sqlpipe.project import packages, settings
from sqlpipe.project.locations import DBT_FILE
from sqlpipe.project.packages import LOCK, Wanted
from sqlpipe.project.settings import Layout
from sqlpipe.project.trees import Trees
from sqlpipe.spec.errors import Place, SqlpipeError

HUB = "https://hub.getdbt.com/"
MAX_BYTES = 512 * 2**20
_SECONDS = 60
_ROUNDS = 50


@dataclass(frozen=True)
class Installed:
    name: str
    source: str
    version: str


@dataclass(frozen=True)
class _Fetched:
    folder: Path
    pinned: Wanted
    needs: list[tuple[Wanted, Place]]


def _download(url: str, what: str) -> bytes:
    body = bytearray()
    try:
        with httpx.Client(timeout=_SECONDS, follow_redirects=True) as client, client.stream("GET", url) as reply:
            if reply.status_code != httpx.codes.OK:
                raise SqlpipeError(f"{reply.url.host} answered {reply.status_code} for {what}", hint="Check its name.")
            for piece in reply.iter_bytes():
                body += piece
                if len(body) > MAX_BYTES:
                    raise SqlpipeError(f"{what} is larger than the limit of {MAX_BYTES >> 20} MB")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise SqlpipeError(f"cannot fetch {what}: {error}") from error
    return bytes(body)


def _git(folder: Path, *arguments: str) -> str:
    if not shutil.which("git"):
        raise SqlpipeError("a git package needs the git program", hint="Install git.")
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise SqlpipeError(f"git {arguments[0]} failed: {done.stderr.strip()}")
    return done.stdout.strip()


class _Installer:
    def __init__(self, root: Layout, trees: Trees, scratch: Path, *, upgrade: bool) -> None:
        self._root, self._trees, self._scratch = root, trees, scratch
        locked = [] if upgrade else packages.wanted(root.folder, trees, names=(LOCK,))
        self._locked = {entry.label: entry for entry, _ in locked}
        self._listing, self._fetch = cache(self._read_listing), cache(self._fetch_afresh)

    def resolve(self) -> list[_Fetched]:
        """Packages ask for others, which may narrow a range, so choices are made again until none changes."""
        top, chosen = packages.wanted(self._root.folder, self._trees), list[_Fetched]()
        for _ in range(_ROUNDS):
            asked: defaultdict[str, list[tuple[Wanted, Place]]] = defaultdict(list)
            for entry, place in (*top, *(need for each in chosen for need in each.needs)):
                asked[entry.label].append((entry, place))
            before, chosen = chosen, [self._choose(entries) for entries in asked.values()]
            if chosen == before:
                return chosen
        raise SqlpipeError("these packages keep asking for other versions of each other", top[0][1])

    def _choose(self, asked: list[tuple[Wanted, Place]]) -> _Fetched:
        entry, place = asked[0]
        try:
            if entry.package:
                entry = Wanted(package=entry.package, version=(self._version([each for each, _ in asked]),))
            elif entry.git:
                entry = entry.model_copy(update={"revision": self._revision([each for each, _ in asked])})
            return self._fetch(entry)
        except SqlpipeError as error:
            error.place = error.place or place
            raise

    def _version(self, asked: list[Wanted]) -> str:
        name, ranges = asked[0].label, [bound for entry in asked for bound in entry.version]
        known, locked = self._listing(name)["versions"], self._locked.get(name)
        if locked and locked.version and locked.version[0] in known and versions.fits(locked.version[0], ranges):
            return locked.version[0]
        if found := versions.newest(known, ranges, prerelease=any(entry.install_prerelease for entry in asked)):
            return found
        raise SqlpipeError(f"no version of {name} is {' and '.join(ranges)}", hint=f"There are: {', '.join(known)}")

    def _revision(self, asked: list[Wanted]) -> str | None:
        if len(revisions := {entry.revision for entry in asked if entry.revision}) > 1:
            raise SqlpipeError(
                f"{asked[0].label} is wanted at {' and at '.join(sorted(revisions))}", hint="Choose one."
            )
        return next(iter(revisions), None)

    def _read_listing(self, name: str) -> Any:
        hub = os.environ.get("DBT_PACKAGE_HUB_URL") or HUB
        try:
            listing = json.loads(_download(f"{hub.rstrip('/')}/api/v1/{name}.json", f"the package {name}"))
            return {"versions": dict(listing["versions"])}
        except (ValueError, KeyError, TypeError) as error:
            raise SqlpipeError(f"the Hub's answer for {name} is not a list of versions") from error

    def _fetch_afresh(self, entry: Wanted) -> _Fetched:
        folder = self._root.folder / entry.local if entry.local else Path(tempfile.mkdtemp(dir=self._scratch))
        if entry.git:
            # A relative address starts at the project.
            _git(self._root.folder, "clone", "--quiet", "--no-checkout", "--", entry.git, str(folder))
            entry = entry.model_copy(update={"revision": self._commit(folder, entry)})
            _git(folder, "checkout", "--quiet", "--detach", str(entry.revision))
            shutil.rmtree(folder / ".git")
        elif entry.package:
            release = self._listing(entry.package)["versions"][entry.version[0]]
            folder = _unpacked(_download(release["downloads"]["tarball"], f"the package {entry.package}"), folder)
        elif entry.tarball:
            folder = _unpacked(_download(entry.tarball, "the archive"), folder)
        folder /= entry.subdirectory or ""
        if not (folder / DBT_FILE).is_file():
            raise SqlpipeError(f"{entry.label} has no {DBT_FILE}", hint="Check its path, or give a 'subdirectory'.")
        needs = [
            (need.model_copy(update={"local": os.path.relpath(folder / need.local, self._root.folder)}), place)
            if need.local and entry.local
            else (need, place)
            for need, place in packages.wanted(folder, self._trees, f"{entry.label}/")
        ]
        return _Fetched(folder, entry, needs)

    def _commit(self, clone: Path, entry: Wanted) -> str:
        """A branch stays at the commit that is locked, for as long as it still leads there."""
        named, locked = entry.revision or "HEAD", self._locked.get(entry.label)
        for branch, ref in ((False, f"refs/tags/{named}"), (True, f"refs/remotes/origin/{named}"), (False, named)):
            with suppress(SqlpipeError):
                commit = _git(clone, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
                with suppress(SqlpipeError):
                    if branch and locked and re.fullmatch(r"[0-9a-f]{40,64}", locked.revision or ""):
                        _git(clone, "merge-base", "--is-ancestor", str(locked.revision), commit)
                        return str(locked.revision)
                return commit
        raise SqlpipeError(f"{entry.label} has no tag, branch or commit '{named}'")


def _unpacked(archive: bytes, folder: Path) -> Path:
    try:
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            # A link, which could lead anywhere, is of no use in a package.
            members = [member for member in tar if member.isfile() or member.isdir()]
            if sum(member.size for member in members) > MAX_BYTES:
                raise SqlpipeError(f"the archive unpacks to more than the limit of {MAX_BYTES >> 20} MB")
            tar.extractall(folder, members, filter="data")
    except (tarfile.TarError, EOFError) as error:
        raise SqlpipeError(f"the package's archive cannot be unpacked: {error}") from error
    inside = list(folder.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def install(root: Layout, trees: Trees, *, upgrade: bool = False) -> list[Installed]:
    home = root.folder / root.settings.packages_path
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home, prefix=".fetching-") as scratch:
        named: dict[str, _Fetched] = {}
        for each in _Installer(root, trees, Path(scratch), upgrade=upgrade).resolve():
            name = settings.load(each.folder, trees, f"{each.pinned.label}/").name
            if not name.isidentifier():
                raise SqlpipeError(f"{each.pinned.label} calls itself '{name}', which cannot be a package's name")
            if name == root.name or named.setdefault(name, each) is not each:
                other = named[name].pinned.label if name in named else "this project"
                raise SqlpipeError(f"{each.pinned.label} and {other} are both called '{name}'", hint="Keep one.")
        # Only what is a package is removed, whatever else the folder is used for.
        for old in {file.parent for file in home.glob(f"*/{DBT_FILE}")} | {home / name for name in named}:
            if os.path.lexists(old) and not any(
                each.folder.resolve() == home.resolve() / old.name for each in named.values()
            ):
                old.rename(Path(scratch, f"old-{old.name}"))
        for name, each in named.items():
            if not each.pinned.local:
                each.folder.rename(home / name)
            elif not (home / name).exists():
                (home / name).symlink_to(os.path.relpath(each.folder.resolve(), home.resolve()))
    _lock(root, trees, named)
    return [
        Installed(name, each.pinned.label, "".join(each.pinned.version) or each.pinned.revision or "")
        for name, each in named.items()
    ]


def _lock(root: Layout, trees: Trees, named: dict[str, _Fetched]) -> None:
    """An address that came from the environment may hold a token, so it is not written down."""
    texts = "".join(file.read_text() for name in packages.FILES if (file := root.folder / name).is_file())
    pins = {name: each.pinned for name, each in named.items()}
    kept = {
        name: pin
        for name, pin in pins.items()
        if not ((pin.git or pin.tarball) and "env_var" in texts and (pin.git or pin.tarball or "") not in texts)
    }
    before = [entry for entry, _ in packages.wanted(root.folder, trees, names=(LOCK,))]
    if set(kept.values()) != set(before):
        entries = [
            {
                "name": name,
                **pin.model_dump(exclude_defaults=True),
                **({"version": pin.version[0]} if pin.package else {}),
            }
            for name, pin in kept.items()
        ]
        (root.folder / LOCK).write_text(pyyaml.safe_dump({"packages": entries}, sort_keys=False))
