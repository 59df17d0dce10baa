"""Runs in Caliper's format, kept where Caliper keeps them: `.caliper/results/SPEC/TIME.json`."""

import contextlib
import glob
import itertools
import json
import os
import threading
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from pydantic import ValidationError

from caliper_ci.caliper_runs.results_file import Part, RunResults
from caliper_ci.errors import BadInput, Problem
from caliper_ci.repo.git import find_root
from caliper_ci.store.safe_writes import make_own_folder
from caliper_ci.system.ownership import create_file, make_file, make_folders
from caliper_ci.text.decoding import to_text

RESULTS = ".caliper/results"
TIME_LENGTH = len("2026-01-01T00-00-00Z")


def results_folder(here: Path) -> Path:
    """Where runs are saved: in the nearest `.caliper` up to the git root, or else at that root, or here."""
    top = find_root(here) or here
    for folder in (here, *here.parents):
        if folder.is_relative_to(top) and (folder / ".caliper").is_dir():
            return folder / RESULTS
    return top / RESULTS


def spec_name(file_name: str) -> str:
    return Path(file_name).stem.removesuffix(".eval")


class Spool:
    """Holds whole attempts in a file until the run is saved, since transcripts would fill the memory."""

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
    partial = folder / f".{os.urandom(6).hex()}.partial"
    try:
        save_copy(partial, results, spool)
        path = _reserve_name(folder, results.run.timestamp)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return path


def save_copy(path: Path, results: RunResults, spool: Spool) -> Path:
    """Writes the JSON piece by piece, with each attempt copied from the spool to a line of its own."""
    make_folders(path.parent)
    with make_file(path).open("wb") as file:
        file.write(_json_up_to_list(results, "task_results"))
        for index, task in enumerate(results.task_results):
            file.write(_separator(index) + _json_up_to_list(task, "attempts"))
            for position, attempt in enumerate(task.attempts):
                file.write(_separator(position) + spool.get(task.task_id, attempt.attempt))
            file.write(b"]}")
        file.write(b"]}\n")
    return path


def _reserve_name(folder: Path, finished: datetime) -> Path:
    """Create an empty file under a name that no other run has, even one that ends in the same second."""
    stem = f"{finished:%Y-%m-%dT%H-%M-%SZ}"
    path = folder / f"{stem}.json"
    numbers = itertools.count(2)
    while True:
        with contextlib.suppress(FileExistsError):
            create_file(path).close()
            return path
        path = folder / f"{stem}-{next(numbers)}.json"


def _separator(index: int) -> bytes:
    return b",\n" if index else b"\n"


def _json_up_to_list(part: Part, list_field: str) -> bytes:
    """The object's JSON with that field last, up to where the list's items go."""
    fields = part.model_dump(mode="json", exclude={list_field})
    return _json(fields | {list_field: []}).removesuffix(b"]}")


def _json(value: Mapping[str, Any]) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def runs_of(folder: Path, name: str) -> list[Path]:
    """A spec's runs, oldest first. Within a second they sort by length, so that `-2` comes before `-10`."""
    paths = (folder / name).glob("*.json")
    return sorted(paths, key=lambda path: (path.stem[:TIME_LENGTH], len(path.stem), path.stem))


def find_run(folder: Path, reference: str, run_id: str | None = None) -> Path:
    """The file of a run. `reference` is that file, or a spec's name or path for its latest run."""
    name = spec_name(reference) if reference.endswith((".yaml", ".yml")) else reference
    runs = _runs_of_file(folder, Path(reference)) or runs_of(folder, name)
    if reference.endswith(".json") and not runs:
        if run_id:
            raise BadInput(Problem("`--run` cannot go with a results file.", "Give the spec's name."))
        return Path(reference)
    runs = [path for path in runs if run_id in (None, path.stem, path.name)]
    if not runs:
        which = f"run '{run_id}'" if run_id else "saved run"
        raise BadInput(Problem(f"There is no {which} of '{name}' in {folder}.", "See `caliper-ci list`."))
    return runs[-1]


def _runs_of_file(folder: Path, eval_file: Path) -> list[Path]:
    """The runs of an eval file that is saved under its skill's name, which its path does not give."""
    if not os.path.exists(eval_file):
        return []
    # A run's file starts with its `run`, so the transcripts need not be read.
    field = _json({"eval_file": str(eval_file.resolve())}).strip(b"{}")
    names = (path.name for path in folder.glob(f"*-{glob.escape(spec_name(eval_file.name))}"))
    return [path for name in names for path in runs_of(folder, name) if field in _first_line(path)]


def _first_line(path: Path) -> bytes:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.readline()
    return b""


def read_run(path: Path) -> RunResults:
    try:
        return RunResults.model_validate_json(to_text(path.read_bytes()))
    except OSError as error:
        cause = f"It cannot be read: {error.strerror}."
        raise BadInput(Problem(cause, "Check the path.", str(path))) from None
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        flaw = f"{field}: {first['msg']}" if field else first["msg"]
        cause = f"This is not a results file in Caliper's format ({flaw})."
        raise BadInput(
            Problem(cause, "Name one that `run` saved, or an eval file that has run.", str(path))
        ) from None
