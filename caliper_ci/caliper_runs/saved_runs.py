"""Runs in Caliper's format, kept where Caliper keeps them: `.caliper/results/SPEC/TIME.json`."""

import codecs
import itertools
import json
import os
import threading
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from pydantic import ValidationError

from caliper_ci.caliper_runs.results_file import RunResults
from caliper_ci.errors import BadInput, Problem
from caliper_ci.repo.git import find_root
from caliper_ci.store.files import make_own_folder

RESULTS = ".caliper/results"
TIME_LENGTH = len("2026-01-01T00-00-00Z")


def results_folder(here: Path) -> Path:
    """In the nearest `.caliper` up to the git root; failing that at the git root, or else here."""
    top = find_root(here) or here
    way_up = (folder for folder in (here, *here.parents) if folder.is_relative_to(top))
    return next((folder for folder in way_up if (folder / ".caliper").is_dir()), top) / RESULTS


def spec_name(file_name: str) -> str:
    return Path(file_name).stem.removesuffix(".eval")


class Spool:
    """Whole attempts wait in a file until the run is saved, since transcripts would fill the memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: dict[tuple[str, int], tuple[int, int]] = {}
        self._lock = threading.Lock()

    def add(self, task_id: str, attempt: Mapping[str, Any]) -> None:
        content = _json(attempt)
        with self._lock:
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(content)
            self._places[task_id, attempt["attempt"]] = start, len(content)

    def get(self, task_id: str, number: int) -> bytes:
        start, size = self._places[task_id, number]
        self._file.seek(start)
        return self._file.read(size)


def save_run(folder: Path, results: RunResults, spool: Spool) -> Path:
    make_own_folder(folder.parent)
    folder /= results.run.spec
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".{os.getpid()}.partial"
    try:
        with partial.open("xb") as file:
            file.writelines(_pieces(results, spool))
        path = _reserve(folder, results.run.timestamp)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return path


def save_copy(path: Path, results: RunResults, spool: Spool) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(_pieces(results, spool))
    return path


def _reserve(folder: Path, finished: datetime) -> Path:
    """A name that no other run has, even one that ends in the same second."""
    path = folder / f"{finished:%Y-%m-%dT%H-%M-%SZ}.json"
    stem, numbers = path.stem, itertools.count(2)
    while True:
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            path = path.with_stem(f"{stem}-{next(numbers)}")
        else:
            return path


def _pieces(results: RunResults, spool: Spool) -> Iterator[bytes]:
    """The file's JSON, with each attempt on a line of its own."""
    summary = results.written("task_results")
    summary["aggregate"]["activation_per_skill"] = [
        skill.written() for skill in results.aggregate.activation_per_skill
    ]
    yield _opened(summary, "task_results")
    for index, task in enumerate(results.task_results):
        yield (b",\n" if index else b"\n") + _opened(task.written("attempts"), "attempts")
        for position, attempt in enumerate(task.attempts):
            yield b",\n" if position else b"\n"
            yield spool.get(task.task_id, attempt.attempt)
        yield b"]}"
    yield b"]}\n"


def _opened(fields: Mapping[str, Any], last_key: str) -> bytes:
    """An object that ends with a list, up to where that list's items go."""
    return _json({**fields, last_key: []}).removesuffix(b"]}")


def _json(value: Mapping[str, Any]) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def runs_of(folder: Path, name: str) -> list[Path]:
    """Oldest first. By length within a second, or `-10` would come before `-2`."""
    paths = (folder / name).glob("*.json")
    return sorted(paths, key=lambda path: (path.stem[:TIME_LENGTH], len(path.stem), path.stem))


def find_run(folder: Path, reference: str, run_id: str | None = None) -> Path:
    """`reference` is a results file, or a spec's name or path, which stands for its latest run."""
    if reference.endswith(".json"):
        if run_id:
            raise BadInput(Problem("`--run` cannot go with a results file.", "Give the spec's name."))
        return Path(reference)
    name = spec_name(reference) if reference.endswith((".yaml", ".yml")) else reference
    runs = [path for path in runs_of(folder, name) if run_id in (None, path.stem, path.name)]
    if not runs:
        which = f"run '{run_id}'" if run_id else "saved run"
        raise BadInput(Problem(f"There is no {which} of '{name}' in {folder}.", "See `caliper-ci list`."))
    return runs[-1]


def read_run(path: Path) -> RunResults:
    try:
        return RunResults.model_validate_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except OSError as error:
        raise BadInput(
            Problem(f"It cannot be read: {error.strerror}.", "Check the path.", str(path))
        ) from None
    except ValidationError as error:
        first = error.errors()[0]
        flaw = ": ".join(filter(None, (".".join(map(str, first["loc"])), first["msg"])))
        cause = f"This is not a results file in Caliper's format ({flaw})."
        raise BadInput(Problem(cause, "Name one that `run` saved.", str(path))) from None
