import datetime as dt
import zipfile
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
import xlwt
from file_rows import failure, read, types, write
from openpyxl.utils.datetime import CALENDAR_MAC_1904

HEADER = ["id", "zip", "amount", "day"]
CELLS = [[1, "00501", 19.99 * 3, dt.date(2024, 4, 3)], [2, "10001", 0.5, dt.date(1999, 12, 31)]]
ROWS = [(1, "00501", Decimal("59.97"), dt.date(2024, 4, 3)), (2, "10001", Decimal("0.50"), dt.date(1999, 12, 31))]


def book(shop, rows, change=lambda sheet: None, name="a.xlsx"):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    change(workbook.active)
    workbook.save(shop.folder / name)
    return name


def zip_as_number(sheet):
    for cell in sheet["B"][1:]:
        cell.value, cell.number_format = int(cell.value), "00000"


def hidden_and_empty_sheets(sheet):
    sheet.parent.create_sheet("Empty", 0)
    hidden = sheet.parent.create_sheet("Lists", 0)
    hidden["A1"], hidden.sheet_state = "x", "hidden"


LAYOUTS = {
    "clean": ([HEADER, *CELLS],),
    "1904": ([HEADER, *CELLS], lambda sheet: setattr(sheet.parent, "epoch", CALENDAR_MAC_1904)),
    "title": ([["Sales"], ["Made", dt.date(2024, 1, 1)], ["By", "Finance"], [], HEADER, *CELLS],),
    "merged title": ([["Who", None, "What"], HEADER, *CELLS], lambda sheet: sheet.merge_cells("A1:B1")),
    "offset": ([[], [], *([None, None, *row] for row in (HEADER, *CELLS))],),
    "blank rows": ([HEADER, [], CELLS[0], [" ", ""], CELLS[1], [], [" "]],),
    "numbers as text": ([HEADER, ["1", "00501", "59.97", "2024-04-03"], CELLS[1]],),
    "spaced names": ([[f" {name} " for name in HEADER], *CELLS],),
    "zeros from a format": ([HEADER, *CELLS], zip_as_number),
    "other sheets": ([HEADER, *CELLS], hidden_and_empty_sheets),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_rows(shop, layout):
    assert read(shop, book(shop, *LAYOUTS[layout])) == ROWS
    assert types(shop) == {"id": "BIGINT", "zip": "VARCHAR", "amount": "DECIMAL(18,2)", "day": "DATE"}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1, "n/a", 2.5, True, dt.date(2024, 1, 2)], ["1", "n/a", "2.5", "true", "2024-01-02"]),
        ([1e-12, 1234567890.12345], [Decimal("1e-12"), Decimal("1234567890.12345")]),
        ([123456789012345000, "123456789012345696"], [123456789012345000, 123456789012345696]),
        (["NULL", "NA"], ["NULL", "NA"]),
        ([True, False], [True, False]),
        ([dt.time(1, 2, 3), dt.time(0)], [dt.time(1, 2, 3), dt.time(0)]),
        ([dt.timedelta(hours=30), dt.timedelta(minutes=1)], ["30:00:00", "00:01:00"]),
        (
            [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 10)],
            [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 10)],
        ),
        ([dt.date(1902, 5, 6)], [dt.date(1902, 5, 6)]),
    ],
)
def test_cells_keep_their_values(shop, cells, expected):
    assert [value for (value,) in read(shop, book(shop, [["v"], *([cell] for cell in cells)]))] == expected


def test_a_cell_merged_downwards_belongs_to_each_row(shop):
    name = book(shop, [["region", "n"], ["EU", 1], [None, 2], [None, 3]], lambda sheet: sheet.merge_cells("A2:A3"))
    assert read(shop, name) == [("EU", 1), ("EU", 2), (None, 3)]


def test_a_range_and_a_sheet_choose_the_table(shop):
    def second(sheet):
        other = sheet.parent.create_sheet("Data")
        for row in [["x", "x", "x", "x"], [None, "a", "a", "note"], [None, 1, 2], [None, "Total", "#REF!"]]:
            other.append(row)

    name = book(shop, [HEADER], second)
    assert "Set 'sheet' to one of: Sheet, Data" in failure(shop, name)
    assert "Did you mean 'Data'" in failure(shop, name, sheet="Dta")
    assert (read(shop, name, sheet="data", range="B2:C3"), list(types(shop))) == ([(1, 2)], ["a", "a_1"])
    assert read(shop, name, sheet="Data", range="B3:C3", header=False) == [(1, 2)]
    assert "not a range" in failure(shop, name, sheet="Data", range="C3:A1")
    assert read(shop, name, sheet="Sheet") == []


def test_a_header_that_lacks_a_name(shop):
    assert read(shop, book(shop, [[None, "name"], [0, "a"]])) == [(0, "a")]
    assert "A1 or A2" in failure(shop, book(shop, [[None, "b", "c"], ["x", "y", "z"]]))


def test_a_row_of_totals_is_not_taken_for_data(shop):
    name = book(shop, [["item", "n"], ["a", 1], [], ["Total:", "=SUM(B2:B2)"], [" "]])
    assert "Sheet!A4: the last row looks like totals" in failure(shop, name)
    assert read(shop, name, footer=1) == [("a", 1)]
    assert read(shop, book(shop, [["item", "n"], ["Total", 1]]), footer=0) == [("Total", 1)]


def test_totals_with_no_label_and_a_repeated_header_are_not_taken_for_data(shop):
    rows = [["item", "n"], ["a", 1], ["b", 2]]
    assert "Sheet!B4: the last row looks like totals" in failure(shop, book(shop, [*rows, [None, 3]]))
    assert read(shop, book(shop, [*rows, [None, 4]]))[-1] == (None, 4)
    assert "Sheet!A4: this row repeats the header" in failure(shop, book(shop, rows * 2))


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_real_number_keeps_its_point_beside_decimal_commas(shop, options):
    name = book(shop, [["real", "text", "doubtful"], [1.234, "1.234,5", "1.234"]])
    assert read(shop, name, **options) == [(Decimal("1.234"), Decimal("1234.5"), 1234)]


def test_error_cells(shop):
    name = book(shop, [[], [None, "id", "v"], [None, 1, 1], [None, 2, "#DIV/0!"]])
    assert "Sheet!C4: this cell holds #DIV/0!" in failure(shop, name)
    assert read(shop, name, error_cells="empty") == [(1, 1), (2, None)]
    assert read(shop, name, error_cells="text") == [(1, "1"), (2, "#DIV/0!")]


def test_a_formula_gives_its_saved_result(shop):
    assert "Sheet!A2: this formula was saved without" in failure(shop, book(shop, [["v"], ["=1+1"]]))
    with xlsxwriter.Workbook(shop.folder / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "v")
        sheet.write_formula(1, 0, "=1+1", None, 2)
    assert read(shop, "a.xlsx") == [(2,)]


def test_many_workbooks_are_typed_together(shop):
    book(shop, [["id", "zip"], [1, 10001]], name="a.xlsx")
    book(shop, [["ZIP", "id"], ["00501", 2]], name="b.xlsx")
    assert read(shop, "*.xlsx") == [(1, "10001"), (2, "00501")]


def test_bad_workbooks_are_refused(shop):
    shop.write("a.xlsx", "id,name\n")
    assert "this is not a whole workbook" in failure(shop, "a.xlsx")
    shop.write("a.xlsx", b"\xd0\xcf\x11\xe0" + bytes(99))
    assert "has a password" in failure(shop, "a.xlsx")
    assert "reaches XFD1048576" in failure(shop, book(shop, [HEADER], lambda sheet: sheet.cell(1_048_576, 16_384, 1)))
    with zipfile.ZipFile(shop.folder / book(shop, [HEADER]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(2**26 + 1))
    assert "expands to 64 MB" in failure(shop, "a.xlsx")


def test_written_cells_are_real_and_exact(shop):
    values = {
        "'=1+1'": ("s", "=1+1"),
        "'{=A1}'": ("s", "{=A1}"),
        "'<r><t>x</t></r>'": ("s", "<r><t>x</t></r>"),
        "12.50": ("n", 12.5),
        "0.1::double + 0.2::double": ("n", 0.1 + 0.2),
        "1234567890123456": ("s", "1234567890123456"),
        "date '2024-04-03'": ("d", dt.datetime(2024, 4, 3)),
        "date '1850-01-01'": ("s", "1850-01-01"),
        "timestamptz '2024-04-03 12:00:00+02'": ("d", dt.datetime(2024, 4, 3, 10)),
        "true": ("b", True),
    }
    fields = ", ".join(f'{sql} as "={index}"' for index, sql in enumerate(values)).replace("{=", "{' || '=")
    write(shop, f"select {fields}", {"path": "a.xlsx", "sheet": "Out"})
    header, row = openpyxl.load_workbook(shop.folder / "a.xlsx")["Out"].rows
    assert {cell.data_type for cell in header} == {"s"}
    assert [(cell.data_type, cell.value) for cell in row] == list(values.values())


@pytest.mark.parametrize(
    ("sql", "options", "message"),
    [
        ("select repeat('x', 32768) as v", {}, "column 'v' has text longer"),
        ("select null as v from range(1048576)", {}, "holds 1,048,576 rows"),
        ("select 1 as v", {"sheet": "Other"}, "would lose its sheet 'Sheet'"),
        ("select 1 as v", {"range": "B2"}, "is for reading"),
    ],
)
def test_a_refused_write_leaves_the_workbook(shop, sql, options, message):
    before = (shop.folder / book(shop, [HEADER])).read_bytes()
    assert message in str(write(shop, sql, {"path": "a.xlsx", **options}, ok=False).error)
    assert (shop.folder / "a.xlsx").read_bytes() == before


def test_rows_of_nulls_and_spaces_that_were_written_are_read_back(shop):
    rows = [(None, None), (1, "a"), (None, " "), (None, None), (2, None), (None, None), (None, None)]
    write(shop, f"from (values {str(rows)[1:-1].replace('None', 'null')}) as t(id, v)", "a.xlsx")
    assert read(shop, "a.xlsx") == rows


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([HEADER, *CELLS, [], ["Source: our own books"]], "A5: the last row looks like totals or a note"),
        ([HEADER, *CELLS, ["Total for May", None, 60.47]], "A4: the last row looks like totals or a note"),
        (CELLS, "header: false"),
        ([HEADER, [None, None, "EUR"], *CELLS], "A2: this row looks like the columns' units"),
    ],
)
def test_what_is_not_the_table_is_not_taken_for_it(shop, rows, words):
    assert words in failure(shop, book(shop, rows))


def test_labelled_details_as_wide_as_the_table_are_a_title(shop):
    rows = [["Report:", "Sales"], ["Date:", dt.date(2024, 1, 1)], [], ["id", "name"], [1, "Ann"]]
    assert read(shop, book(shop, rows)) == [(1, "Ann")]


def test_a_workbook_is_not_written_under_the_name_of_a_compressed_file(shop):
    assert "End its name with .xlsx" in str(write(shop, "select 1", "a.xlsx.gz", ok=False).error)


def old_book(shop, name="a.xls"):
    workbook = xlwt.Workbook()
    (hidden := workbook.add_sheet("Lists")).write(0, 0, "x")
    hidden.visibility = 1
    sheet, styles = workbook.add_sheet("Sales"), ["General", "00000", "General", "DD/MM/YYYY"]
    sheet.write(0, 0, "Sales report")
    for row, cells in enumerate([HEADER, *([id_, int(code), *rest] for id_, code, *rest in CELLS)], 2):
        for column, (cell, style) in enumerate(zip(cells, styles, strict=True)):
            sheet.write(row, column, cell, xlwt.easyxf(num_format_str=style))
    sheet.write(2, 4, "region")
    sheet.write_merge(3, 4, 4, 4, "North")
    workbook.save(shop.folder / name)
    return name


def test_an_old_workbook_is_read_as_a_new_one_is_whatever_its_name(shop):
    for name in ("a.xls", "b.xlsx"):
        assert read(shop, old_book(shop, name)) == [(*row, "North") for row in ROWS]
    assert read(shop, book(shop, [HEADER, *CELLS], name="c.xls")) == ROWS
    assert len(read(shop, "*.xls*")) == len(read(shop, "./", format="excel")) == 6
    assert "writing the old .xls" in write(shop, "select 1 as a", "d.xls", ok=False).error


def test_footer_auto_leaves_out_totals_only_where_there_are_some(shop):
    book(shop, [HEADER, *CELLS, [], ["Total", None, "=SUM(C2:C3)"]], name="a.xlsx")
    book(shop, [HEADER, *CELLS], name="b.xlsx")
    assert read(shop, "*.xlsx", footer="auto") == ROWS * 2
    book(shop, [HEADER, *CELLS, ["Total", None, 60.47]], name="a.xlsx")
    assert "footer: auto" in failure(shop, "*.xlsx")
    assert read(shop, "*.xlsx", footer="auto") == ROWS * 2
    shop.write("a.csv", "id,n\n1,2\nTotal,2\n")
    shop.write("b.csv", "id,n\n2,3\n3,4\n")
    assert sorted(read(shop, "*.csv", footer="auto")) == [(1, 2), (2, 3), (3, 4)]


def test_a_pattern_stacks_the_visible_sheets_that_match(shop):
    def more(sheet):
        hidden_and_empty_sheets(sheet)
        sheet.title, other = "2023", sheet.parent.create_sheet("2024")
        for row in (["Title"], [], HEADER[::-1], CELLS[1][::-1]):
            other.append(row)

    name = book(shop, [HEADER, CELLS[0]], more)
    assert read(shop, name, sheet="*", sheet_column="tab") == [(*ROWS[0], "2023"), (*ROWS[1], "2024")]
    assert len(read(shop, name, sheet="*4")) == 1
    assert "no visible sheet with data matches 'L*'" in failure(shop, name, sheet="L*")
    assert "already has a column 'ZIP'" in failure(shop, name, sheet="*", sheet_column="ZIP")


@pytest.mark.parametrize("real", [dt.date(2026, 1, 5), dt.datetime(2026, 1, 5, 10, 30)])
def test_dates_typed_as_text_join_real_ones(shop, real):
    book(shop, [["id", "day"], [1, real]], name="a.xlsx")
    book(shop, [["id", "day"], [2, "03/02/2026"]], name="b.xlsx")
    assert "date_format" in failure(shop, "*.xlsx")
    assert read(shop, "*.xlsx", date_format="%m/%d/%Y") == [(1, real), (2, type(real)(2026, 3, 2))]
    book(shop, [["id", "day"], [3, "17/02/2026"]], name="c.xlsx")
    assert [day for _, day in read(shop, "*.xlsx")] == [real, type(real)(2026, 2, 3), type(real)(2026, 2, 17)]
    book(shop, [["id", "day"], [4, "soon"]], name="d.xlsx")
    assert read(shop, "*.xlsx")[-1] == (4, "soon")


def test_a_folder_of_workbooks_says_how_to_name_them(shop):
    (shop.folder / "inbox").mkdir()
    book(shop, [HEADER, *CELLS], name="inbox/a.xlsx")
    assert "such as 'inbox/*.xlsx'" in failure(shop, "inbox/")


def test_a_later_workbook_that_lacks_a_column_is_loaded_as_the_error_says(shop):
    read(shop, book(shop, [["id", "region"], [1, "North"]]))
    copy = {"path": book(shop, [["id"], [2]], name="b.xlsx")}, {"table": "t"}
    assert 'add: {"region": null}' in shop.copy(*copy, mode="append", ok=False).error
    shop.copy(*copy, mode="append", add={"region": None})
    assert shop.sql("from t order by id") == [(1, "North"), (2, None)]
