"""Changes other programs' settings files, and keeps the steps that undo each change.

All changes are made to drafts first, so a file that cannot be read stops everything.
"""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crewroom.kernel.errors import Invalid
from crewroom.kernel.home import new_private
from crewroom.toolbox.bridge.links import Step
from crewroom.toolbox.setup import jsonc, toml

OURS = "crewroom"
BOM = "\ufeff"


class File:
    """A draft of one file. Its text is None while there is no such file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.syntax = toml if path.suffix == ".toml" else jsonc
        self.blank = "" if self.syntax is toml else "{}\n"
        try:
            raw = path.read_bytes().decode() if path.exists() else None
        except (OSError, UnicodeError) as error:
            raise self.broken(error) from None
        self.mark = BOM if raw and raw.startswith(BOM) else ""
        self.line_end = "\r\n" if raw and "\r\n" in raw else "\n"
        self.saved = self.text = raw and raw.removeprefix(BOM).replace("\r\n", "\n")

    def broken(self, why: object) -> Invalid:
        return Invalid(f"Cannot use {self.path}: {why}. Mend it and try again; nothing changed.")

    def get(self, *path: str) -> Any:
        if not self.text or not self.text.strip():
            return None
        try:
            value = self.syntax.load(self.text)
        except ValueError as error:
            raise self.broken(error) from None
        for depth, part in enumerate(path):
            if value is None:
                break
            if not isinstance(value, dict):
                raise self.broken(f"{'.'.join(path[:depth]) or 'it'} should hold named settings")
            value = value.get(part)
        return value

    @property
    def changed(self) -> bool:
        """Writing a setting again may lay it out anew, which is no change."""
        if self.text != self.saved and self.text and self.saved and self.path.suffix != ".js":
            return bool(self.get() != File(self.path).get())
        return self.text != self.saved

    def save(self) -> None:
        target = self.path.resolve()  # a link into someone's dotfiles stays a link
        if self.text is None:
            target.unlink(missing_ok=True)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with new_private(target) as draft:
            draft.write((self.mark + self.text).replace("\n", self.line_end).encode())
            if target.exists():
                shutil.copymode(target, draft.name)


@dataclass
class Change:
    file: Path
    lines: list[str]


class Settings:
    """The drafts of all files that one command touches, and the steps taken on them."""

    def __init__(self) -> None:
        self.files: dict[Path, File] = {}
        self.steps: list[Step] = []

    def file(self, path: Path) -> File:
        if path not in self.files:
            self.files[path] = File(path)
        return self.files[path]

    def write(self, path: Path, text: str) -> None:
        """Make a file that is Crewroom's alone."""
        self.file(path).text = text
        self.steps.append(Step(str(path), "file", [], None, None))

    def put(self, path: Path, keys: list[str], value: Any) -> None:
        file = self._prepare(path, keys)
        earlier = file.get(*keys)
        if keys[-1] == OURS:
            earlier = None  # whoever wrote it, it leaves with Crewroom
        elif earlier == value:
            return
        file.text = file.syntax.put(file.text, keys, value)
        self.steps.append(Step(str(path), "put", keys, value, earlier))

    def add(self, path: Path, keys: list[str], item: Any) -> int:
        """Add to a list, unless the item is in it. Answers with its position."""
        file = self.file(path)
        if file.get(*keys) is None:
            self.put(path, keys, [])
        items = file.get(*keys)
        if not isinstance(items, list):
            raise file.broken(f"{'.'.join(keys)} should be a list")
        if item in items:
            return items.index(item)
        file.text = file.syntax.put(file.text, [*keys, len(items)], item)
        self.steps.append(Step(str(path), "add", keys, item, None))
        return len(items)

    def _prepare(self, path: Path, keys: list[str]) -> File:
        file = self.file(path)
        if not file.text or not file.text.strip():
            self.steps.append(Step(str(path), "start", [], None, file.text))
            file.text = file.blank
        # TOML makes a table's parents by itself.
        if file.syntax is jsonc and len(keys) > 1 and file.get(*keys[:-1]) is None:
            self.put(path, keys[:-1], {})
        return file

    def undo(self, steps: Iterable[Step]) -> None:
        """Take back what still stands as it was written. Later changes by the user stay."""
        for path, kind, keys, value, earlier in reversed(list(steps)):
            file = self.file(Path(path))
            if kind == "file":
                file.text = None
            elif kind == "start":
                if file.text is not None and file.text.strip() == file.blank.strip():
                    file.text = earlier
            elif (now := file.get(*keys)) is None:
                continue
            elif kind == "add":
                if isinstance(now, list) and value in now:
                    file.text = file.syntax.remove(file.text, [*keys, now.index(value)])
            elif earlier is not None:
                if now == value:
                    file.text = file.syntax.put(file.text, keys, earlier)
            elif now == value or keys[-1] == OURS:
                file.text = file.syntax.remove(file.text, keys)

    def changes(self) -> list[Change]:
        """Only the settings that differ are shown: their neighbours may be secrets."""
        whole = {step.file for step in self.steps if step.kind == "file"}
        changes = []
        for path, file in self.files.items():
            if not file.changed:
                continue
            if file.text is None:
                lines = ["- the whole file, which Crewroom had made"]
            elif str(path) in whole:
                lines = ["+ a file of Crewroom's own"]
            else:
                lines = list(_differences([], File(path).get(), file.get()))
            changes.append(Change(path, lines))
        return changes

    def save(self) -> None:
        for file in [file for file in self.files.values() if file.changed]:
            try:
                file.save()
            except OSError as error:
                raise Invalid(
                    f"Cannot write {file.path}: {error.strerror}. Mend that and try again."
                ) from None


def redraft(set_up: Callable[[Settings], None], earlier: list[Step]) -> Settings:
    """Set up again. What is still wanted stays where it stands, among what the user has added."""
    trial = Settings()
    trial.undo(earlier)
    set_up(trial)
    kept = [step for step in earlier if step in trial.steps]
    settings = Settings()
    settings.undo(step for step in earlier if step not in kept)
    set_up(settings)
    settings.steps[:0] = [step for step in kept if step not in settings.steps]
    return settings


def _differences(keys: list[str], old: Any, new: Any) -> Iterator[str]:
    if old == new:
        return
    name = ".".join(keys)
    if isinstance(old, dict | None) and isinstance(new, dict | None):
        for key in {**(old or {}), **(new or {})}:
            yield from _differences([*keys, key], (old or {}).get(key), (new or {}).get(key))
    elif isinstance(old, list) and isinstance(new, list):
        yield from (f"- {name}: {_shown(item)}" for item in old if item not in new)
        yield from (f"+ {name}: {_shown(item)}" for item in new if item not in old)
    elif new is None:
        yield f"- {name}"
    elif isinstance(new, list) and OURS not in keys:
        yield from (f"+ {name}: {_shown(item)}" for item in new)
    else:
        yield f"+ {name} = {_shown(new)}"


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
