import zipfile

import openpyxl
import pytest

from covid_bundle.cohort.groups import patient_key
from covid_bundle.cohort.sheet import read_sheet
from covid_bundle.errors import CohortError

ROWS = [["1", "positive"], ["2", "negative"], ["3", "negative"]]


def rows_of(path):
    return [cells for _, cells in read_sheet(path, {"id": ["id"], "result": ["result"]}).lines]


def workbook(**worksheets):
    book = openpyxl.Workbook()
    for title, rows in worksheets.items():
        worksheet = book.create_sheet(title)
        for row in [["ID", "Result"], *rows]:
            worksheet.append(row)
    return book


def test_a_second_table_is_refused_unless_it_is_hidden_or_empty(tmp_path):
    book, path = workbook(draft=[["1", "negative"]], template=[], final=ROWS), tmp_path / "tests.xlsx"
    book.save(path)
    with pytest.raises(CohortError, match="'draft' and 'final'"):
        rows_of(path)
    book["draft"].sheet_state = "hidden"
    book.save(path)
    assert rows_of(path) == ROWS


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    book = workbook(tests=[*ROWS, ["4", None]])
    book["tests"].merge_cells("A2:A3")
    book["tests"].merge_cells("B3:B4")
    book.save(tmp_path / "tests.xlsx")
    assert rows_of(tmp_path / "tests.xlsx") == [["1", "positive"], ["1", "negative"], ["3", "negative"], ["4", ""]]


def test_rows_beyond_a_stale_dimension_are_read(tmp_path):
    workbook(tests=ROWS).save(tmp_path / "true.xlsx")
    with zipfile.ZipFile(tmp_path / "true.xlsx") as true, zipfile.ZipFile(tmp_path / "stale.xlsx", "w") as stale:
        assert any(b"A1:B4" in true.read(name) for name in true.namelist())
        for name in true.namelist():
            stale.writestr(name, true.read(name).replace(b"A1:B4", b"A1:B2"))
    assert rows_of(tmp_path / "stale.xlsx") == ROWS


@pytest.mark.parametrize("later", ["", '"right lung'])
def test_an_open_quote_is_refused_by_its_line(tmp_path, later):
    (tmp_path / "tests.csv").write_text(f'id,result,note\n1,pos,\n2,pos,"left lung\n3,neg,{later}\n4,neg,\n')
    with pytest.raises(CohortError, match=r"line 3.*quote"):
        rows_of(tmp_path / "tests.csv")


def test_a_note_may_have_line_breaks(tmp_path):
    (tmp_path / "tests.csv").write_text('"note";"id";"result"\n"a,\nb";"1";"pos"\n')
    assert rows_of(tmp_path / "tests.csv") == [["a,\nb", "1", "pos"]]


@pytest.mark.parametrize(
    ("site", "encoding"),
    [("Gen\xe8ve \N{HOSPITAL}", "utf-8"), ("武汉", "utf-8"), ("S\xe3o Paulo", "cp1252"), ("武汉协和医院", "gbk")],
)
def test_text_is_read_as_it_was_written(tmp_path, site, encoding):
    (tmp_path / "tests.csv").write_text("id,result,site\n" + f"1,positive,{site}\n" * 8, encoding)
    assert rows_of(tmp_path / "tests.csv")[0][2] == site


def test_a_missing_column_lists_the_others_but_quotes_no_row(tmp_path):
    (path := tmp_path / "tests.csv").write_text("Tests of March\nID;Befund\n1;pos\n")
    with pytest.raises(CohortError, match="no result; its columns are 'ID', 'Befund'"):
        rows_of(path)
    path.write_text("Jane Roe;pos\n")
    with pytest.raises(CohortError, match=r"has no id and no result\.$"):
        rows_of(path)


def test_an_id_that_pandas_made_a_float_is_the_same_patient():
    assert patient_key("100.0") == patient_key("0100") != patient_key("100.1")
