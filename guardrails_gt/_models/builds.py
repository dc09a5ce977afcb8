"""Builds a model's files once, verifies them when they are loaded, and opens ONNX sessions."""

from __future__ import annotations

import ctypes
import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from guardrails_gt._forks import call_in_child
from guardrails_gt._models import hub, old_builds
from guardrails_gt.errors import JudgeError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

T = TypeVar("T")

FOLDER_VARIABLE = "GUARDRAILS_GT_MODELS"
OFFLINE_REMEDY = (
    "Where huggingface.co can be reached, run `guardrails-gt warm --to DIR` (with `--fast` for the "
    "fast judge, and `--language de` or the like for languages other than English), "
    f"then set {FOLDER_VARIABLE}=DIR here."
)
_CHECKSUMS = "SHA256SUMS"
# Inputs of a few hundred tokens gain nothing from more.
_MOST_THREADS = 4


@dataclass(frozen=True)
class HubModel:
    """One revision of a model on the Hugging Face hub, with the SHA-256 of each file we use."""

    repo: str
    revision: str
    checksums: Mapping[str, str]

    def fetch(self, filename: str) -> Path:
        """Return the path of a verified file. A damaged one in the cache is downloaded again."""
        for again in (False, True):
            path = hub.download(self.repo, filename, self.revision, again=again)
            if checksum(path) == self.checksums[filename]:
                return path
        raise OSError(f"{path} is not the file that {self.repo} published")


def models_folder() -> Path:
    """Return the folder of built models: `GUARDRAILS_GT_MODELS`, or one in the hub's cache."""
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen).expanduser()
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE) / "guardrails_gt"


def prepare(name: str, build: Callable[[Path], None], folder: Path | None = None) -> Path:
    """Return a model's directory. If it is missing or damaged, `build` fills a new one.

    An intact model needs neither the network nor a writable disk. In the default cache, builds that
    this one replaces are deleted once nobody uses them. Nothing is deleted in a folder that the
    user chose, since machines that can't fetch a model again may rely on it.
    """
    directory = (folder or models_folder()) / name
    in_the_cache = folder is None and not os.environ.get(FOLDER_VARIABLE)
    if in_the_cache:
        old_builds.record_use(directory)
    if fault := _find_fault(directory):
        _build_once(directory, build, fault)
    if in_the_cache:
        old_builds.delete_replaced(directory)
    return directory


def _build_once(directory: Path, build: Callable[[Path], None], fault: str) -> None:
    """Build the model, or wait for the thread or process that is already building it."""
    from filelock import FileLock

    marker = directory.with_name(f"{directory.name}.waiting")
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with hub.marking_silence(marker), FileLock(directory.with_name(f"{directory.name}.lock")):
            # A process that was killed while it waited for the hub has left its marker.
            marker.unlink(missing_ok=True)
            if _find_fault(directory):
                _build_in_place(directory, build)
    # The hub's client, its HTTP library and the disk have no base class in common.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise JudgeError(
            f"{fault}, and the model could not be fetched and built: {cause.rstrip('.')}. "
            f"{OFFLINE_REMEDY}",
            kind="model",
        ) from error


def _build_in_place(directory: Path, build: Callable[[Path], None]) -> None:
    partial = directory.with_name(f"{directory.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    build(partial)
    lines = [f"{checksum(path)}  {path.name}\n" for path in sorted(partial.iterdir())]
    (partial / _CHECKSUMS).write_text("".join(lines), encoding="ascii")
    shutil.rmtree(directory, ignore_errors=True)
    partial.rename(directory)


def _find_fault(directory: Path) -> str | None:
    """Return why the build in this directory can't be used, or `None` if it is intact."""
    finished = (
        other for other in old_builds.replaced_by(directory) if (other / _CHECKSUMS).exists()
    )
    if not directory.exists() and any(finished):
        return (
            f"The models in {directory.parent} were built for another version of guardrails_gt, "
            "so `guardrails-gt warm` must be run again"
        )
    try:
        listed = (directory / _CHECKSUMS).read_text(encoding="ascii", errors="replace").split()
        if not listed or len(listed) % 2:
            return f"{directory / _CHECKSUMS} is damaged"
        for expected, filename in zip(listed[::2], listed[1::2], strict=True):
            if checksum(directory / filename) != expected:
                return f"{directory / filename} is damaged"
    except ValueError:
        return f"{directory / _CHECKSUMS} is damaged"
    except OSError as error:
        return f"{error.filename} can't be read ({error.strerror})"
    return None


def checksum(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def default_threads() -> int:
    """Return how many threads to use, within the process's and its container's CPU limits."""
    from joblib import cpu_count

    return min(int(cpu_count()), _MOST_THREADS)


def open_session(path: Path, threads: int | None = None) -> InferenceSession:
    """Open an ONNX Runtime session that sends no telemetry and uses no CPU when it is idle."""
    # Read when the library loads. With telemetry on, forked workers also hang at exit.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or default_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A memory plan is kept for every shape of input, and ours hardly repeat.
    options.enable_mem_pattern = False
    # The default order puts off what only an output needs, and so keeps every layer's attention.
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    # ONNX Runtime's errors derive from Exception alone.
    except Exception as error:
        raise JudgeError(
            f"ONNX Runtime can't load {path}: {error}. Delete its folder to have it built again.",
            kind="model",
        ) from error
    # Freeing a session joins its threads, which hangs in a forked child, where they don't exist.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))
    return session


_loaded: dict[tuple[object, ...], object] = {}
_loading: dict[tuple[object, ...], threading.Lock] = {}
call_in_child(_loaded.clear)
call_in_child(_loading.clear)


def shared(load: Callable[..., T], *arguments: Any) -> T:
    """Return `load(*arguments)`, which is called only once in each process."""
    key = (load, *arguments)
    if key not in _loaded:
        with _loading.setdefault(key, threading.Lock()):
            if key not in _loaded:
                _loaded[key] = load(*arguments)
    return cast(T, _loaded[key])


def encodable(text: str) -> str:
    """Return the text without lone surrogates, which tokenizers refuse."""
    return text.encode(errors="replace").decode()
