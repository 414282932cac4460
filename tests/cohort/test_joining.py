from datetime import date, datetime

import openpyxl
import pytest

from covid_bundle.cohort.dates import infer_order, parse_date
from covid_bundle.cohort.exported import ExportedStudy
from covid_bundle.cohort.joining import join
from covid_bundle.cohort.labels import ColumnNames, LabelRow, read_labels
from covid_bundle.errors import CohortError

SCAN_DAY = date(2020, 3, 20)
CLEAN = [("007", "positive", date(2020, 3, 4)), ("012", "negative", date(2020, 3, 25))]


def read(path, **names):
    rows = read_labels(path, ColumnNames(**names), date_order=None, with_dates=True)
    return [(row.patient, row.label, row.day) for row in rows]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Patient ID,Test date,Label\n007,2020-03-04,positive\n012,2020-03-25,negative\n", "utf-8"),
        (
            "sep=;\r\nPATIENT_ID;Date;Result\r\n007;04.03.2020;Positive\r\n;;\r\n012;25.03.2020;NEGATIVE\r\n",
            "utf-8-sig",
        ),
        ("Résultats\n\nMRN\tdate\tPCR\n007\t3/4/20 9:15\tpositive\n012\t3/25/20\tnegative", "utf-16"),
        ('Hôpital Nord\nID,date,label\n="007",4 Mar 2020, positive\n\'012,"March 25, 2020",negative', "cp1252"),
        ("patient|date|label\n007|43894|positive\n012|20200325|negative", "ascii"),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    assert read(tmp_path / "labels.csv") == CLEAN


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet()
    for row in (["PCR"], [], ["Nr", "Befund", "Tag"], [7.0, "Positive", datetime(2020, 3, 4, 9)]):
        sheet.append(row)
    workbook.save(tmp_path / "labels.xlsx")
    assert read(tmp_path / "labels.xlsx", patient="nr", label="Befund", date="Tag") == [("7", *CLEAN[0][1:])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient,label,date\n1,positive,03/04/2020", "line 2: the date '03/04/2020' may have the day or the month"),
        ("patient,label,date\n1,positive,March 2020", "not a whole date"),
        ("patient,label\n1.23457E+11,positive", "rounded an id"),
        ("patient,finding\n1,positive", "--label-column"),
        ("name,label\nx,positive", "--patient-column"),
    ],
)
def test_an_ambiguous_sheet_names_the_cause(tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(CohortError, match=message):
        read(tmp_path / "labels.csv")


def test_a_date_order_never_turns_an_iso_date_round():
    assert parse_date("2020-03-04", infer_order(["25/03/2020"])) == date(2020, 3, 4)


def study(patient, accession="", digest=None, day=SCAN_DAY):
    source = f"{patient}{accession}"
    return ExportedStudy(source, "", patient, accession, day, digest=digest or source)


def row(patient, label, day=20, accession="", line=2):
    return LabelRow(line, patient, accession, label, date(2020, 3, day), {})


def outcome(studies, rows):
    joined = join(studies, rows)
    return {case.image.name: case.label for case in joined.cases}, [omission.cause for omission in joined.omissions]


def test_dropped_zeros_and_letter_case_still_match():
    assert outcome([study("007"), study("ab1")], [row("7", "pos"), row("AB1", "neg")]) == (
        {"007": "pos", "ab1": "neg"},
        [],
    )


def test_an_id_that_fits_two_patients_labels_neither():
    labels, causes = outcome([study("7"), study("007")], [row("7", "pos")])
    assert labels == {}
    assert "fits several" in causes[-1]


def test_only_tests_within_the_window_count():
    rows = [row("a", "neg", 1), row("a", "pos", 19), row("b", "pos", 5), row("c", "pos"), row("c", "neg"), row("d", "")]
    assert outcome([study(name) for name in "abcde"], [*rows, row("z", "pos", line=9)]) == (
        {"a": "pos"},
        [
            "no test within 14 days of the scan",
            "conflicting labels",
            "no result in its rows",
            "no row in the sheet",
            "no study in the export",
        ],
    )


def test_an_accession_number_labels_its_own_study_alone():
    studies = [study("a", "1"), study("a", "2"), study("b", "3")]
    labels, causes = outcome(studies, [row("a", "pos", accession="1"), row("a", "neg", accession="3", line=3)])
    assert labels == {"a1": "pos"}
    assert "another patient" in causes[-1]


@pytest.mark.parametrize("seed", range(5))
def test_one_patients_studies_and_copies_under_other_ids_share_a_split(seed):
    studies = [study(str(n), accession, digest=f"{n // 2}{accession}") for n in range(20) for accession in "xy"]
    cases = join(studies, [row(str(n), "pos") for n in range(20)], seed=seed).cases
    assert len({(int(case.patient) // 2, case.split) for case in cases}) == 10
    assert {case.split for case in cases} == {"train", "val", "test"}


def labels_of(tmp_path, words, **meanings):
    (path := tmp_path / "labels.csv").write_text("MRN,SARS-CoV-2 PCR\n" + "".join(f"7,{word}\n" for word in words))
    return [row.label for row in read_labels(path, ColumnNames(), date_order=None, with_dates=True, meanings=meanings)]


def test_words_for_one_result_are_one_class_and_a_test_not_done_is_none(tmp_path):
    words = ["pos", "Detected", "+", "1.0", "Not detected", "-", "0", "not done", "#REF!", "Cancelled"]
    assert labels_of(tmp_path, words) == ["positive"] * 4 + ["negative"] * 3 + [""] * 3


@pytest.mark.parametrize("words", [["covid", "non-covid", "normal"], ["0", "1", "2"], ["+", "-"], ["pos", "neg"]])
def test_classes_that_differ_keep_their_names(tmp_path, words):
    assert labels_of(tmp_path, words) == words


@pytest.mark.parametrize("word", ["weak", "-"])
@pytest.mark.parametrize("meaning", ["negative", "", "borderline"])
def test_an_unknown_result_needs_the_users_word(tmp_path, word, meaning):
    words = ["positive", "negative", word]
    with pytest.raises(CohortError, match=rf"line 4: what does the result '{word}' mean\? Add --map"):
        labels_of(tmp_path, words)
    assert labels_of(tmp_path, words, **{word: meaning}) == ["positive", "negative", meaning]


@pytest.mark.parametrize("title", ["Specimen date", "Date of swab", "DATE"])
def test_the_tests_dates_are_found_beside_birth_dates(tmp_path, title):
    (tmp_path / "labels.csv").write_text(f"MRN,Birth date,{title},Result\n007,1950-01-01,2020-03-04,positive")
    assert read(tmp_path / "labels.csv") == CLEAN[:1]


@pytest.mark.parametrize(
    ("titles", "cells"),
    [("Abstrich", "04.03.2020"), ("Taken", "4 Mar 2020"), ("Order date", "43894"), ("Date,Swabbed", "43894,20200304")],
)
def test_dates_that_would_be_passed_over_need_the_users_word(tmp_path, titles, cells):
    (tmp_path / "labels.csv").write_text(f"MRN,Result,{titles}\n007,positive,{cells}")
    with pytest.raises(CohortError, match="--date-column"):
        read(tmp_path / "labels.csv")
    assert read(tmp_path / "labels.csv", date=titles.split(",")[-1]) == CLEAN[:1]
