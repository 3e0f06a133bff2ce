"""The commands that read picture files: teach, predict and eval."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_runtime.cli import options
from edge_runtime.cli.output import WIDEST_MATRIX, complain, emit, matrix, say, table, with_progress
from edge_runtime.cli.target import Target
from edge_runtime.errors import BadInput, StorageError
from edge_runtime.results.words import count

if TYPE_CHECKING:
    from edge_runtime.backbones.spec import BackboneSpec
    from edge_runtime.results.answers import Prediction
    from edge_runtime.results.examples import Taught
    from edge_runtime.results.status import Status

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Pictures, or folders of them.", readable=False)]


class Failures:
    """Pictures that could not be used. Each is named at once, and the rest go on."""

    def __init__(self, as_json: bool) -> None:
        self._as_json, self.count = as_json, 0

    def add(self, path: Path, reason: str) -> None:
        """Report one picture that failed, and count it."""
        self.count += 1
        if self._as_json:
            emit(path=str(path), error=reason)
        else:
            complain(f"{path}: {reason}")

    def finish(self) -> None:
        """End the command with status 1 if there were any."""
        if self.count:
            complain(f"{count(self.count, 'file')} could not be used.")
            raise typer.Exit(1)


def teach(
    paths: Paths,
    label: Annotated[str | None, typer.Option(metavar="NAME", help="One label for all the pictures.")] = None,
    backbone: options.Backbone = None,
    models: options.Models = None,
    provider: options.Provider = None,
    *,
    feeding: options.Feeding,
    target: Target,
) -> None:
    """Learn pictures. Without --label, each subfolder is a class."""
    from edge_runtime.store.records import class_name

    choice = feeding.choice(backbone)
    failures = Failures(target.as_json)
    if label is None:
        lessons = _by_subfolder(paths, failures)
    else:
        lessons = [(path, class_name(label)) for path in pictures_in(paths)]
    tally: dict[str, Counter[str]] = defaultdict(Counter)
    target.start_spot()
    with target.reach(backbone=choice, models=models, provider=provider) as learner:
        _introduce(learner.status(), learner.backbone_spec(), {name for _, name in lessons})
        outcomes = with_progress(_counted(learner.teach_many(lessons)), len(lessons), "Teaching")
        for (path, _), taught in zip(lessons, outcomes, strict=True):
            if isinstance(taught, str):
                failures.add(path, taught)
                continue
            result = {None: "new", taught.label: "unchanged"}.get(taught.previous, "moved")
            tally[taught.label][result] += 1
            if target.as_json:
                emit(taught, path=str(path), result=result)
            elif result == "moved":
                say(f"{path} moved from '{taught.previous}' to '{taught.label}'.")
        totals = learner.status().classes
    if tally and not target.as_json:
        rows = ([name, n["new"], n["moved"], n["unchanged"], totals.get(name, 0)] for name, n in tally.items())
        table(["class", "new", "moved", "already there", "examples now"], rows, right=range(1, 5))
    failures.finish()


def predict(
    paths: Paths,
    maps: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write each picture there, with its heat map and boxes.")
    ] = None,
    models: options.Models = None,
    provider: options.Provider = None,
    *,
    target: Target,
) -> None:
    """Say what each picture shows, or that it is unknown, and where it stands out."""
    from edge_runtime.results.answers import Mapped

    files, failures, rows = pictures_in(paths), Failures(target.as_json), []
    places = _map_files(files, maps) if maps else {}
    with target.reach(read_only=True, models=models, provider=provider) as learner:
        if not (status := learner.status()).classes:
            complain(f"Nothing has been taught in {status.state}, so everything is unknown.")
        results = learner.map_many(files) if maps else learner.predict_many(files)
        for path, answer in zip(files, with_progress(results, len(files), "Predicting"), strict=True):
            if isinstance(answer, Mapped):
                places[path].parent.mkdir(parents=True, exist_ok=True)
                places[path].write_bytes(answer.jpeg)
                answer = answer.prediction
            if isinstance(answer, str):
                failures.add(path, answer)
            elif target.as_json:
                emit(answer, path=str(path), **({"map": str(places[path])} if maps else {}))
            else:
                rows.append([path, *_in_words(answer)])
    if rows:
        columns = 4 if any(row[3] for row in rows) else 3
        table(["picture", "label", "confidence", "oddest at"][:columns], (row[:columns] for row in rows), right=[2])
    failures.finish()


def _in_words(answer: "Prediction") -> tuple[str, str, str]:
    place = "".join(
        f"{x + width / 2:.0%} across, {y + height / 2:.0%} down" for x, y, width, height in answer.where[:1]
    )
    if answer.label is None:
        return f"unknown (nearest: {answer.best})" if answer.best else "unknown", "", place
    return answer.label, f"{answer.confidence:.0%}", place


def _map_files(files: list[Path], folder: Path) -> dict[Path, Path]:
    """Where each picture's map goes. The subfolders are kept, and no two share a name."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file. Give --maps a folder.")
    sources = {path: Path(os.path.abspath(path)) for path in files}  # noqa: PTH100 (it must not follow links)
    if inside := next((path for path in files if path.resolve().is_relative_to(folder.resolve())), None):
        raise BadInput(f"{inside} is inside {folder}, where maps would overwrite pictures. Choose another folder.")
    root = os.path.commonpath([each.parent for each in sources.values()])
    names = {path: each.relative_to(root) for path, each in sources.items()}
    stems = Counter(str(name.with_suffix("")).casefold() for name in set(names.values()))
    return {
        path: folder / (f"{name}.jpg" if stems[str(name.with_suffix("")).casefold()] > 1 else name.with_suffix(".jpg"))
        for path, name in names.items()
    }


def evaluate(
    folder: Annotated[Path, typer.Argument(help="One subfolder for each class.", readable=False)],
    models: options.Models = None,
    provider: options.Provider = None,
    *,
    target: Target,
) -> None:
    """Score the top class against the names of a folder's subfolders."""
    failures = Failures(as_json=False)
    lessons = _by_subfolder([folder], failures)
    confusion: dict[str, Counter[str]] = defaultdict(Counter)
    unknown = 0
    with target.reach(read_only=True, models=models, provider=provider) as learner:
        if not (status := learner.status()).classes:
            raise BadInput(f"Nothing has been taught in {status.state}. Run `edge-runtime teach` first.")
        if untaught := sorted({name for _, name in lessons} - status.classes.keys()):
            complain(f"Never taught, so always wrong: {', '.join(untaught)}. Names must match, capitals too.")
        answers = with_progress(learner.predict_many(path for path, _ in lessons), len(lessons), "Scoring")
        for (path, truth), answer in zip(lessons, answers, strict=True):
            if isinstance(answer, str):
                failures.add(path, answer)
            else:
                confusion[truth][str(answer.best)] += 1
                unknown += answer.label is None
    if total := sum(row.total() for row in confusion.values()):
        scores = {
            "accuracy": sum(row[name] for name, row in confusion.items()) / total,
            "balanced_accuracy": sum(row[name] / row.total() for name, row in confusion.items()) / len(confusion),
            "unknown_rate": unknown / total,
        }
        if target.as_json:
            cells = {name: {best: row[best] for best in status.classes} for name, row in confusion.items()}
            emit(scores, confusion=cells, pictures=total, errors=failures.count)
        else:
            _show_confusion(confusion, list(status.classes))
            figures = ", ".join(f"{name.replace('_', ' ')} {value:.1%}" for name, value in scores.items())
            say(f"\n{count(total, 'picture')}: {figures}")
    failures.finish()


def pictures_in(paths: Iterable[Path]) -> list[Path]:
    """The picture files in these files and folders. There must be one."""
    from edge_runtime.inputs.folders import find_pictures

    if not (found := find_pictures(paths)):
        raise BadInput(f"There are no pictures in {', '.join(map(str, paths))}.")
    return found


def _by_subfolder(folders: Iterable[Path], failures: Failures) -> list[tuple[Path, str]]:
    from edge_runtime.inputs.folders import label_of
    from edge_runtime.store.records import class_name

    lessons, label = [], cache(label_of)
    for folder in folders:
        if not folder.exists():
            raise BadInput(f"There is no folder {folder}.")
        if not folder.is_dir():
            raise typer.BadParameter(f"{folder} is a file. Give a folder of classes, or teach it with --label NAME.")
        paths = pictures_in([folder])
        if all(path.parent == folder and not path.is_dir() for path in paths):
            raise BadInput(f"{folder} has no subfolders to name the classes. To teach it as one, add --label NAME.")
        for path in paths:
            try:
                if path == folder or (path.parent == folder and not path.is_dir()):
                    raise BadInput("It is in no subfolder, so it has no label.")
                lessons.append((path, class_name(label(folder / path.relative_to(folder).parts[0]))))
            except BadInput as error:
                failures.add(path, str(error))
    return lessons


def _counted(outcomes: "Iterable[Taught | str]") -> "Iterator[Taught | str]":
    """A disk or a budget may refuse in the midst of a teach, and then says that nothing was stored."""
    stored = 0
    try:
        for each in outcomes:
            stored += not isinstance(each, str)
            yield each
    except StorageError as error:
        if not stored:
            raise
        learned = f"The first {count(stored, 'picture')} stay learned, and `teach` again goes on from there"
        raise StorageError(f"{learned}. For the rest: {error}") from error


def _introduce(status: "Status", backbone: "BackboneSpec", labels: set[str]) -> None:
    if not status.classes and not backbone.built_in:
        complain(f"{backbone.name} gets {backbone.preprocessing}. If not, give --mean, --std or --bgr.")
    spellings = {name.casefold(): name for name in status.classes}
    for name in sorted(labels - status.classes.keys()):
        if (twin := spellings.setdefault(name.casefold(), name)) != name:
            complain(f"'{name}' becomes a class apart from '{twin}'. `edge-runtime classes merge` joins them.")


def _show_confusion(confusion: Mapping[str, Counter[str]], classes: list[str]) -> None:
    recalls = {name: f"{row[name] / row.total():.1%}" for name, row in confusion.items()}
    if len(classes) <= WIDEST_MATRIX:
        matrix(confusion, classes)
        return
    mistakes = {
        name: ", ".join([f"{best} ({n})" for best, n in row.most_common(4) if best != name][:3])
        for name, row in confusion.items()
    }
    rows = ([name, row.total(), recalls[name], mistakes[name]] for name, row in confusion.items())
    table(["class", "pictures", "right", "mistaken for"], rows, right=[1, 2])
