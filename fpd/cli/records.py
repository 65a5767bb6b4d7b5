"""`fpd export` and `fpd import`: a gallery's templates to standard minutiae records, and back."""

from pathlib import Path
from typing import Annotated

import typer

from fpd.cli.enrolment_report import BatchSummary
from fpd.cli.exits import cleaning_up_on_signals
from fpd.cli.folders import IMAGE_RECORD_SUFFIXES, Contents, folder_name, survey
from fpd.cli.opening import open_fpd
from fpd.cli.options import (
    AnyPersonId,
    ConfigFile,
    FingerName,
    GalleryFile,
    Json,
    KeyFile,
    Replace,
    RuntimeDir,
)
from fpd.cli.output import complain, counted, emit, file_error, progress, say, warn
from fpd.errors import Cancelled, TooLarge
from fpd.files import write_small_file
from fpd.images import read_file
from fpd.results import (
    BadImage,
    BadRecord,
    BadRequest,
    Finger,
    NotEnrolled,
    Person,
    Record,
    Refusal,
    person_id,
)
from sensor.image_records.splitting import is_image_record

RECORD_SUFFIXES = (".iso", ".ist", ".ansi", ".fmr", ".dat", ".bin", *IMAGE_RECORD_SUFFIXES)

TOO_LARGE = (
    "the service takes about 8 MiB for a person. "
    "Have the images compressed, or stop the service and import with --gallery."
)

RecordFiles = list[tuple[Path, Finger | None]]  # each with the finger that its name or the user gives


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False, help="A new or empty folder.")],
    person: AnyPersonId = None,
    as_json: Json = False,
    gallery: GalleryFile = None,
    key_file: KeyFile = None,
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
) -> None:
    """Write templates as ISO/IEC 19794-2:2005 records, at DIR/PERSON/FINGER.iso. They are not encrypted."""
    if folder.exists() and any(folder.iterdir()):
        raise BadRequest(f"{folder} is not empty, and an export overwrites nothing. Name a new folder.")
    written = 0
    failed = False
    with cleaning_up_on_signals(), open_fpd(gallery, key_file, runtime_dir, config, "write") as fpd:
        people = list(fpd.people()) if person is None else [fpd.person(person_id(person))]
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        names = _to_export(people, with_suspended=person is not None)
        for name, records in progress(fpd.export_people(names), "Exporting", len(names)):
            own = folder / folder_name(name)
            try:
                written += _write(own, name, records, as_json)
            except (OSError, NotEnrolled) as error:
                file_error(own, getattr(error, "strerror", None) or str(error), as_json)
                failed = True
    if not as_json:
        say(f"Wrote {counted(written, 'record')} to {folder}.")
    if failed:
        raise typer.Exit(1)


def import_records(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH",
            help="Folders like those of `fpd export`, or records: of --person, or else each of the person "
            "that its file is named for.",
        ),
    ],
    person: AnyPersonId = None,
    finger: FingerName = None,
    replace: Replace = False,
    as_json: Json = False,
    gallery: GalleryFile = None,
    key_file: KeyFile = None,
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
) -> None:
    """Enrol from standard records of minutiae or of images. If one is bad, none is imported.

    It reads ISO/IEC 19794-2 and -4, ANSI 378 and 381, and ANSI/NIST-ITL, whose slaps it passes over.
    """
    summary = BatchSummary(as_json)
    contents = Contents()
    for path in paths:
        if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".ods"):
            raise BadRequest(f"{path} is a spreadsheet. `fpd import-people` reads those.")
        if not path.is_dir():
            contents.people[path.stem if person is None else person][None].append(path)
        elif person is None:
            survey(path, RECORD_SUFFIXES, contents)
        else:
            raise typer.BadParameter(f"{path} is a folder, which names its own people; --person takes files.")
    summary.pass_over(contents.passed_over)
    people = _check_all(contents, finger, summary)
    with open_fpd(gallery, key_file, runtime_dir, config, "create") as fpd:
        for name, files in progress(people.items(), "Importing"):
            try:
                records = [Record(read_file(file), named_finger) for file, named_finger in files]
                enrolments = fpd.import_records(name, records, replace=replace)
                for enrolment in enrolments:
                    summary.count(enrolment)
                reasons = {enrolment.reason for enrolment in enrolments}
                is_refused = not any(enrolments) and not reasons <= {Refusal.ALREADY_ENROLLED}
                is_several = len(records) > 1 or is_image_record(records[0].data)
                if is_refused and is_several:
                    summary.left_out.append(f"all records of {name}, who is imported whole or not at all")
            except TooLarge:
                summary.fail(name, None, f"{', '.join(str(file) for file, _ in files)}: {TOO_LARGE}")
            except (BadImage, BadRecord, BadRequest, Cancelled) as error:
                summary.fail(name, None, str(error))
    summary.finish()
    if not people:
        raise BadRequest(f"There are no records in {', '.join(map(str, paths))}.")


def _to_export(people: list[Person], with_suspended: bool) -> list[str]:
    names = []
    for one in sorted(people, key=lambda one: one.person):
        if one.suspended and not with_suspended:  # a record cannot say so, and would open doors elsewhere
            warn(f"Left out {one.person}, who is suspended. Name them with --person to export them.")
        elif one.fingers:
            names.append(one.person)
    return names


def _write(folder: Path, person: str, records: list[Record], as_json: bool) -> int:
    if not records:
        raise NotEnrolled(f"“{person}” was deleted during the export.")
    folder.mkdir(mode=0o700)
    for record in records:
        file = folder / f"{record.finger}.iso"
        write_small_file(file, record.data)
        if as_json:
            emit(file=file, status="exported", person=person, finger=record.finger)
    return len(records)


def _check_all(contents: Contents, finger: Finger | None, summary: BatchSummary) -> dict[str, RecordFiles]:
    """Names every bad file, and exits if there is one. Cards are large, so no file is kept in memory."""
    from fpd.cli.record_checks import check

    people: dict[str, RecordFiles] = {}
    failed = False
    for name, files_by_finger in progress(contents.people.items(), "Checking"):
        for named_finger, files in files_by_finger.items():
            for file in files:
                try:
                    for other in check(Record(read_file(file), named_finger or finger)):
                        summary.pass_over({file: f"{other}, since only single fingers are enrolled"})
                    people.setdefault(person_id(name), []).append((file, named_finger or finger))
                except (BadImage, BadRecord, BadRequest) as error:
                    file_error(file, str(error), summary.as_json)
                    failed = True
    if failed:
        complain("Nothing was imported.")
        raise typer.Exit(1)
    return people
