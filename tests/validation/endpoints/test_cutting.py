import pytest

from device.errors import InputError
from tests.validation.study import read_rows, run_study


def references(folder, cut, cells, **more):
    changes = {"biomarkers.ER.positive_if": cut} | {f"biomarkers.ER.{key}": value for key, value in more.items()}
    cases = [{"id": f"c{n:03}", "er": cell} for n, cell in enumerate(cells)]
    run_study(folder, changes, cases, [{"id": case["id"], "p": 0.9} for case in cases])
    return "".join(
        {"positive": "+", "negative": "-", "": " "}[row["reference"]] for row in read_rows(folder / "record/cases.csv")
    )


@pytest.mark.parametrize(
    ("cut", "cells", "expected"),
    [
        ("> 25", ["25", "26", "25.5", "0", "NA", ">25", "<=25"], "-++- +-"),
        (">= 1%", ["<1%", "1%", "0", "90", ">95%", "negative", "20"], "-+-++-+"),
        ("≥0.5", ["0,5", "0,49", "1"], "+-+"),
        ("< 10", ["9", "10", "<5"], "+-+"),
    ],
)
def test_a_number_is_cut_into_positive_and_negative(tmp_path, cut, cells, expected):
    assert references(tmp_path, cut, cells) == expected


def test_mapped_cells_and_the_list_of_values(tmp_path):
    assert references(tmp_path, "> 25", ["30-40", "3", "11", "26", "70"], values={"30-40": "positive"}) == "+--++"
    listed = [(row["value"], row["count"]) for row in read_rows(tmp_path / "record/values.csv")]
    assert listed == [("26 to 70", "2"), ("3 to 11", "2"), ("30-40", "1")]


@pytest.mark.parametrize(
    ("cut", "cells", "message"),
    [
        (">= 1%", ["<10%", "50%"], "could lie on either side"),
        ("> 25", [">=25", "3"], "could lie on either side"),
        (">= 1%", ["0.15", "0.9", "1"], "may be a share"),
        (">= 1", ["0.15", "<1%"], "may be a share"),
        (">= 0.1", ["15%", "5%"], "is a percentage"),
        ("> 25", [-999, *range(40)], "looks like a code"),
        ("25", ["3"], "write a side and a number"),
    ],
)
def test_an_ambiguous_cut_stops(tmp_path, cut, cells, message):
    with pytest.raises(InputError, match=message):
        references(tmp_path, cut, cells)
