"""The commands of `privsdk admin` that run a study."""

import sys
from pathlib import Path
from typing import Annotated

import sqlalchemy as sa
import typer

from privsdk._core import PrivsdkError, atomic_write, check_output, count, describe_model, load_model, say
from privsdk._protocol import Link
from privsdk._tables import clean_name
from privsdk_server._commands.options import (
    FILE,
    PORT,
    DatabaseOption,
    StudyArgument,
    UrlOption,
    WithdrawalsOption,
    administering,
    operator,
    transaction,
)
from privsdk_server._commands.output import deliver
from privsdk_server._results.export import KINDS, Export, export
from privsdk_server._results.kinds import results_of
from privsdk_server._store.withdrawals import find_withdrawals, own_folder
from privsdk_server._studies import accounts, enrolment
from privsdk_server._studies import study as _studies
from privsdk_server._studies.consent import add_form, read_form
from privsdk_server._studies.enrolment_table import read_enrolment_table
from privsdk_server._studies.links import check_url, enrolled_in, replace_links
from privsdk_server._studies.models import (
    CUSTOM_MODEL,
    Pinned,
    is_custom,
    is_unsealed,
    newest_measures,
    read_model,
)
from privsdk_server._studies.moves import move_study
from privsdk_server._studies.pseudonyms import parse_pseudonyms
from privsdk_server._studies.retention import parse_deletion_day, set_deletion_day
from privsdk_server._studies.settings import Settings, check_design, parse_settings
from privsdk_server._studies.tasks import read_tasks

commands = typer.Typer(rich_markup_mode=None)
_ENDPOINTS_WARNING = (
    "warning: endpoints help to link a person's records; participants are told, "
    "and your consent form must say so"
)
_Contact = Annotated[str | None, typer.Option(help="Whom participants can ask. They see it.")]
_Tasks = Annotated[
    Path | None,
    typer.Option(help="A TOML file. By default three tasks, daily."),
]
_Form = Annotated[Path | None, typer.Option(help="A text file with that version's words, for participants.")]
_DeleteOn = Annotated[
    str | None, typer.Option(help="The day on which the study is deleted: YYYY-MM-DD in UTC, or `never`.")
]
_Baseline = Annotated[int | None, typer.Option(help="The sessions in each task's baseline; 7 by default.")]
_Endpoints = Annotated[
    list[str] | None,
    typer.Option(metavar="MEASURE[:TASK]", help="Also send its change in real units. Up to three times."),
]
_FalseFlags = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="Of people, whom chance may flag in 180 days; 0.1 by default."),
]


@commands.command()
def add_study(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Participants see it.")],
    researcher: Annotated[str, typer.Option(help="The study's owner.")],
    consent: Annotated[str, typer.Option(help="The version of the consent form.")],
    consent_form: _Form = None,
    delete_on: _DeleteOn = None,
    level: Annotated[
        str | None,
        typer.Option(help="change (the default) or measures; or for vectors ordered, unordered or pooled."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="For vectors, the model to pin: a name, id or folder.")
    ] = None,
    allow_unsealed: Annotated[
        bool, typer.Option("--allow-unsealed", help="Accept a model whose vectors count as audio.")
    ] = False,
    contact: _Contact = None,
    tasks: _Tasks = None,
    baseline: _Baseline = None,
    endpoint: _Endpoints = None,
    false_flags: _FalseFlags = None,
    days: Annotated[int | None, typer.Option(help="How long each participant takes part.")] = None,
    listen: Annotated[
        int | None,
        typer.Option(help="Seconds to listen at a time: by default 60, or with tasks none."),
    ] = None,
    every: Annotated[int | None, typer.Option(help="Seconds from start to start; 600 by default.")] = None,
    epsilon: Annotated[
        float | None, typer.Option(help="Add noise, with this epsilon for each period.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(help="The most epsilon that a phone may spend in all.")
    ] = None,
    period_hours: Annotated[int | None, typer.Option(help="What one epsilon covers; 24 by default.")] = None,
    clip: Annotated[
        float | None, typer.Option(help="The L1 radius; by default 10 for change, and else none.")
    ] = None,
    cohort: Annotated[int | None, typer.Option(help="Planned participants, for the expected error.")] = None,
    database: DatabaseOption = FILE,
) -> None:
    """Create a study, and print its id."""
    # The other options have the names of the settings.
    renamed = {"baseline_sessions": baseline, "endpoints": "\n".join(endpoint or [])}
    settings = parse_settings(**context.params | renamed | {"tasks": tasks and read_tasks(tasks)})
    pinned = _pin(settings, model or "default")
    check_design(settings, pinned, allow_unsealed=allow_unsealed)
    with transaction(database) as connection:
        study = _studies.add_study(
            connection, accounts.find_researcher(connection, researcher), settings, pinned
        )
        _set_terms(connection, _studies.find_study(connection, study, None), None, consent_form, delete_on)
        deliver([study], "the study was not created")
    if preview := settings.preview(pinned):
        for line in preview.lines():
            say(line, err=True)
    if settings.level == "measures":
        say("warning: the measures identify a voice; your consent form must say so", err=True)
    if settings.endpoints:
        say(_ENDPOINTS_WARNING, err=True)
    if is_unsealed(pinned):
        say(
            "warning: these vectors count as audio; participants are told, and your consent form must say so",
            err=True,
        )
    if is_custom(pinned):
        say(f"warning: {CUSTOM_MODEL}", err=True)


@commands.command()
def edit_study(
    study: StudyArgument,
    name: Annotated[str | None, typer.Option(help="A new name.")] = None,
    consent: Annotated[str | None, typer.Option(help="The consent version of new links.")] = None,
    consent_form: _Form = None,
    delete_on: _DeleteOn = None,
    contact: _Contact = None,
    tasks: _Tasks = None,
    baseline: _Baseline = None,
    endpoint: _Endpoints = None,
    false_flags: _FalseFlags = None,
    measures: Annotated[
        str | None, typer.Option(help="Move for good to these newer measures. Everyone starts new baselines.")
    ] = None,
    closed: Annotated[
        bool | None, typer.Option("--close/--reopen", help="A closed study takes no later records.")
    ] = None,
    database: DatabaseOption = FILE,
) -> None:
    """Rename, change, close or reopen a study."""
    design: dict[str, object] = {
        "contact": contact,
        "tasks": tasks and read_tasks(tasks),
        "baseline_sessions": baseline,
    }
    with transaction(database) as connection:
        found = _studies.find_study(connection, study, None)
        design |= {
            "false_flags": false_flags,
            "endpoints": "\n".join(endpoint) if endpoint else None,
        }
        removed = _studies.removed_tasks(connection, found, _studies.edited(found, **design))
    if removed and sys.stdin and sys.stdin.isatty():
        typer.confirm(f"Stop asking participants for {' and '.join(removed)}?", abort=True)
    with transaction(database) as connection:
        _set_terms(connection, found, consent, consent_form, delete_on)
        if measures:
            move_study(connection, found, measures)
        _studies.edit_study(connection, found, name=name, consent=consent, **design)
        if closed is not None:
            _studies.set_closed(connection, found, closed)
    say("The study is saved.")
    if endpoint:
        say("Only links that are made from now on ask for a new endpoint.")
        say(_ENDPOINTS_WARNING, err=True)
    if measures and measures != found.measures_id:
        say(f"Each phone that has {measures} starts new baselines when it next connects.")
    for task in removed:
        say(f"{task} is removed. Add it again with the same name and words, and it keeps its baselines.")


def _set_terms(
    connection: sa.Connection,
    study: _studies.Study,
    version: str | None,
    form: Path | None,
    delete_on: str | None,
) -> None:
    study = _studies.lock_study(connection, study)
    if form:
        add_form(connection, study.id, version or study.consent, read_form(form))
    if delete_on is not None:
        set_deletion_day(connection, study, parse_deletion_day(delete_on))


@commands.command()
def delete_study(
    study: StudyArgument,
    name: Annotated[str, typer.Option(help="The study's name, to confirm.")],
    withdrawals: WithdrawalsOption = None,
    database: DatabaseOption = FILE,
) -> None:
    """Delete a study and all its participants' data, for good."""
    with administering(database, withdrawals) as opened:
        with opened.read() as connection:
            found = _studies.find_study(connection, study, None)
        if clean_name(name) != clean_name(found.name):
            raise PrivsdkError(f"nothing was deleted; to delete this study, give --name {found.name!r}")
        folder = find_withdrawals(opened, withdrawals)
        folder.adopt()
        folder.delete_study(found.id, operator())
    say(f"{found.name} is deleted.")


@commands.command()
def studies(database: DatabaseOption = FILE) -> None:
    """List the studies: id, model and name."""
    with transaction(database) as connection:
        for study in _studies.list_studies(connection, None):
            model_hash = study.moves[-1].measures.hash if study.moves else study.model_hash
            say(f"{study.id}  {describe_model(study.measures_id, model_hash)}  {study.name}")


@commands.command()
def enrol(
    study: StudyArgument,
    pseudonyms: Annotated[list[str] | None, typer.Argument(help="Codes that do not identify anyone.")] = None,
    table: Annotated[
        Path | None,
        typer.Option(help="Or a CSV file of pseudonym, arm, site and any covariates."),
    ] = None,
    covariate: Annotated[
        list[str] | None, typer.Option(help="A further column of the table to store. Can be repeated.")
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Let the table replace values that enrolled people have.")
    ] = False,
    url: UrlOption = None,
    database: DatabaseOption = FILE,
) -> None:
    """Enrol participants, and print a link for each, in order. A link cannot be shown again.

    With --table, each line has the pseudonym, a space and the link. Those enrolled before get no new one.
    """
    if (pseudonyms is None) == (table is None):
        raise typer.BadParameter("give either pseudonyms or --table")
    if not table and (covariate or update):
        raise typer.BadParameter("--covariate and --update belong to --table")
    server = _address(url)
    with transaction(database) as connection:
        found = _studies.lock_study(connection, _studies.find_study(connection, study, None))
        if table:
            links, notes = _enrol_table(connection, found, table, covariate or [], server, update=update)
        elif names := parse_pseudonyms(pseudonyms or []):
            links, notes = enrolment.enrol_all(connection, found, names, server), []
        else:
            raise PrivsdkError("the pseudonyms are empty; give one for each person")
        lines = (f"{name} {link.format()}" if table else link.format() for name, link in links.items())
        deliver(lines, "nobody was enrolled")
    for note in notes:
        say(note, err=True)
    if links:
        _warn_if_local(url)


def _enrol_table(
    connection: sa.Connection,
    study: _studies.Study,
    path: Path,
    covariates: list[str],
    server: str,
    *,
    update: bool,
) -> tuple[dict[str, Link], list[str]]:
    """Also return what was changed and what was left out."""
    whole = read_enrolment_table(path, enrolled_in(connection, study))
    table = whole.taking(covariates)
    changes = enrolment.changes_by(connection, study, table)
    if changes and not update:
        for change in changes:
            say(str(change), err=True)
        raise PrivsdkError(
            f"{path}: nothing was done; to make the {count(len(changes), 'change')} above, add --update"
        )
    notes = [
        *(f"changed {change}" for change in changes),
        *(
            f"left out {name}, who has withdrawn"
            for name in enrolment.withdrawn_among(connection, study, table.people)
        ),
        *(f"left out the column {header!r}, as {why}" for header, why in whole.refused.items()),
        *(
            f"left out the column {name}; if it identifies nobody, store it with --covariate {name}"
            for name in whole.covariates
            if name not in table.columns
        ),
    ]
    return enrolment.enrol_table(connection, study, table, server), notes


@commands.command()
def new_link(
    study: StudyArgument,
    pseudonyms: Annotated[list[str], typer.Argument(help="Participants of the study.")],
    url: UrlOption = None,
    withdrawals: WithdrawalsOption = None,
    database: DatabaseOption = FILE,
) -> None:
    """Print a new link for each participant, in order. Their earlier links stop working."""
    server = _address(url)
    with administering(database, withdrawals) as opened:
        # Until it has a folder, the first start will copy the revocations there.
        if own_folder(opened):
            find_withdrawals(opened, withdrawals)
        with opened.write(operator()) as connection:
            found = _studies.find_study(connection, study, None)
            links = replace_links(connection, found, pseudonyms, server)
            deliver((link.format() for link in links), "the earlier links still work")
    _warn_if_local(url)


@commands.command("export")
def export_study(
    study: StudyArgument,
    output: Annotated[Path, typer.Option("-o", "--output", help="A CSV file, or .parquet for the vectors.")],
    vectors: Annotated[
        bool, typer.Option("--vectors", help="One row a vector, with its 896 values.")
    ] = False,
    dictionary: Annotated[bool, typer.Option("--dictionary", help="Describe the columns instead.")] = False,
    database: DatabaseOption = FILE,
) -> None:
    """Write a study's sessions or records, their data dictionary, or their vectors."""
    what: Export = "vectors.csv" if vectors else "records.csv"
    if output.suffix.lower() == ".parquet":
        what = "vectors.parquet"
    if dictionary:
        if what != "records.csv":
            raise typer.BadParameter("the dictionary is a CSV file, and describes no vectors")
        what = "dictionary.csv"
    with administering(database) as opened:
        check_output(output, [opened.file] if opened.file else [], KINDS[what])
        with opened.read() as connection:
            found = _studies.find_study(connection, study, None)
            model = read_model(connection, found.model_id)
        opened.record(operator(), found.id, "exported", "", what)
        with atomic_write(output) as temporary, temporary.open("wb") as file:
            file.writelines(export(results_of(opened, found, model), what))
    say(f"Wrote {output}.")


def _pin(settings: Settings, model: str) -> Pinned:
    if not settings.follows_change:
        return load_model(model)
    measures = newest_measures()
    if model not in ("default", measures.id):
        raise PrivsdkError(f"--model {model}: the level {settings.level} uses {measures.id}; leave it out")
    return measures


def _address(url: str | None) -> str:
    return check_url(url or f"http://127.0.0.1:{PORT}")


def _warn_if_local(url: str | None) -> None:
    if not url:
        say(
            f"warning: these links lead to {_address(url)}, which no phone can reach; "
            "for a real study, give the server's address as --url",
            err=True,
        )
