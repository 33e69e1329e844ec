"""A file, however it was saved, gives the clean file's values or a message naming the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest

from estimators import InputError
from simstudy.examples import load_example
from simstudy.tables.read import read_table
from simstudy.tables.write import write_csv

CLEAN = (
    "id,time,event,dose,centre\n007,0.8,1,1250.5,Orléans\n7,12,0,,Nantes\nA3,3.125,1,-2,Nantes\n"
)
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "7", "A3"],
        "time": [0.8, 12, 3.125],
        "event": [1, 0, 1],
        "dose": [1250.5, np.nan, -2],
        "centre": ["Orléans", "Nantes", "Nantes"],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
R_ROWS = '"1","007",0.8,TRUE,1250.5,"Orléans"\n"2","7",12,FALSE,NA,"Nantes"\n'
R_ROWS += '"3","A3",3.125,TRUE,-2,"Nantes"\n'
R_NAMES = '"id","time","event","dose","centre"\n'

SAVED = {
    "clean": CLEAN,
    "write.csv": '"",' + R_NAMES + R_ROWS,
    "write.csv2": ('"",' + R_NAMES + R_ROWS).replace(",", ";").replace(".", ","),
    "write.table": (R_NAMES + R_ROWS).replace(",", " "),
    "write.table with commas": R_NAMES + R_ROWS,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "European thousands": EUROPEAN.replace("1250", "1.250"),
    "spaced thousands": EUROPEAN.replace("1250", "1\u00a0250"),
    "quoted thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "percent and minus signs": CLEAN.replace("0.8", "80%").replace("-", "−"),
    "SAS": CLEAN.replace(",,", ",.,").replace("id,time,event", "ID,TIME,Event"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces and quotes": (R_NAMES + R_ROWS).replace(",", ", ").replace('"1", ', '"1",'),
    "title": "Cohort of 2020, by time,,,,\n\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n7", "\n,,,,\n\n7") + ",,,,\n\n",
    "trailing commas": CLEAN.replace("\n", ",\n").replace("centre,", "centre"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
}


def read(source, **options):
    roles = {"labels": ["id"], "numbers": ["time"], "events": ["event"]}
    return read_table(source, **roles | options)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_is_clean(table):
    pd.testing.assert_frame_equal(table.reset_index(drop=True), EXPECTED, check_exact=True)


@pytest.mark.parametrize("way", SAVED)
def test_text_files(saved, way):
    assert_is_clean(read(saved(SAVED[way])))


def test_typed_and_packed_files(tmp_path, saved):
    EXPECTED.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    EXPECTED.astype({"event": bool, "centre": "category"}).to_parquet(tmp_path / "a.parquet")
    EXPECTED.astype({"time": "float32"}).to_stata(
        tmp_path / "a.dta", write_index=False, value_labels={"event": {0: "alive", 1: "dead"}}
    )
    saved(gzip.compress(CLEAN.encode()), "a.csv.gz")

    for name in ("a.xlsx", "a.parquet", "a.dta", "a.csv.gz"):
        assert_is_clean(read(tmp_path / name))
    assert_is_clean(read(EXPECTED))


def test_a_workbook_with_two_such_tables_needs_its_sheet_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="notes")
        EXPECTED.assign(id=[1, 2, 3]).to_excel(book, sheet_name="old", index=False)
        EXPECTED.to_excel(book, sheet_name="new", index=False)

    with pytest.raises(InputError, match="sheets old, new"):
        read(tmp_path / "a.xlsx")
    assert_is_clean(read(f"{tmp_path / 'a.xlsx'}#new"))
    assert read(f"{tmp_path / 'a.xlsx'}#old")["id"].tolist() == ["1", "2", "3"]


def test_the_index_is_the_row_that_a_spreadsheet_shows(saved):
    assert read(saved("Title\n" + SAVED["empty rows"])).index.tolist() == [3, 6, 7]


def test_renamed_columns_take_the_place_of_namesakes(saved):
    table = read(saved("Patient,time,FU,event\na,1,2,1\n"), rename={"id": "patient", "time": "fu"})

    assert (table["id"].item(), table["time"].item()) == ("a", 2)
    with pytest.raises(InputError, match="no column 'futime'"):
        read(saved(CLEAN), rename={"time": "futime"})


def test_what_is_written_is_read_back(tmp_path):
    table = pd.DataFrame({"id": ["=1+1", "NA"], "=x": [1 / 3, 1e-300], "note": ["None", "a,\nb"]})
    write_csv(table, tmp_path / "a.csv")

    again = read_table(tmp_path / "a.csv", labels=["id"]).reset_index(drop=True)

    pd.testing.assert_frame_equal(again, table, check_exact=True)


@pytest.mark.parametrize(
    ("content", "messages"),
    [
        ("", ["is empty"]),
        ("id,time,event\n", ["no rows"]),
        ("id,tme,event\n,1,dead\n", ["Did you mean 'tme'", "'id' is empty", "'dead' in row 2"]),
        ("id,time,time,event\n1,2,3,1\n", ["2 columns are named 'time'"]),
        ("id,time,event\n1,2 days,1\n2,3,\n", ["'2 days' in row 2", "'' in row 3"]),
        ("id,time,event\n1,2,5,1\n2,3,5,0\n", ["more cells", "row 2, 3"]),
        ('id,time,event\n1,"1,234",1\n2,17,0\n', ["decimals or thousands", "'1,234' in row 2"]),
        ("id;time;event\n1;1.234;1\n2;17;0\n", ["decimals or thousands"]),
        ("id;time;event\n1;1,234;1\n2;0.5;0\n3;0,5;1\n", ["'1,234' in row 2"]),
        ('id,time,event,note\n1,2,1,"open\n2,3,0,b\n3,4,1,c\n', ["quote", "row 2"]),
        ('id,time,event,note\n1,2,1,"a\n2,3,0,b"\n3,4,1,c\n', ["quote", "row 2"]),
    ],
)
def test_problems_are_named_together(saved, content, messages):
    with pytest.raises(InputError) as error:
        read(saved(content))

    for message in messages:
        assert message in str(error.value)


def test_a_slip_in_a_measurement_does_not_turn_it_into_a_factor(saved):
    file = saved("age,stage\n" + "".join(f"{20 + i},{i % 3}\n" for i in range(30)) + "5O,3a\n")

    assert read_table(file, required=["stage"])["stage"].nunique() == 4
    with pytest.raises(InputError, match="'5O' in row 32"):
        read_table(file, required=["age"])


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a.dta", "a.csv.gz", "a.rds"])
def test_damaged_files_never_crash_the_reader(saved, name):
    rng = np.random.default_rng(0)
    for _ in range(40):
        content = np.frombuffer(SAVED["write.csv2"].encode(), np.uint8).copy()
        content[rng.integers(content.size, size=3)] = rng.choice(list(b'",;\n\r\0\xff. 1'), 3)
        try:
            assert len(read(saved(content.tobytes(), name))) == 3
        except InputError as error:
            assert name in str(error)


def test_examples_are_reached_by_name():
    assert read("example:pbc_predictions").shape == load_example("pbc_predictions").shape
    with pytest.raises(InputError, match="pbc_predictions"):
        read("example:nothing")
