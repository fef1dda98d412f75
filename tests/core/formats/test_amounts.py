"""Numbers in local forms, by one decimal mark for a column."""

import pytest

from oplt.formats import FormatError


def table(*cells):
    return "amount;label\n" + "".join(f"{cell};a\n" for cell in cells)


def amounts(examples):
    return [example["features"].get("amount") for example in examples]


@pytest.mark.parametrize(
    "written",
    [
        {"-21,8": -21.8, "-1.200": -1200, "1.200.000,5": 1200000.5, "7": 7, "1,5E-3": 0.0015},
        {"-1.200": -1200, "1\u202f200,50\xa0€": 1200.5, "EUR 3,-": 3, "21,80-": -21.8},
        {"R$ 1.200,00": 1200, "−5,5 kr.": -5.5, "9,90 S": -9.9, "9,90 H": 9.9, "12,5 %": 0.125},
        {"-$1,200.00": -1200, "($21.80)": -21.8, "$(3.50)": -3.5, "$-4": -4, "1,200": 1200},
        {"21.80 DR": -21.8, "21.80CR": 21.8, "+£.5": 0.5, "₹1,20,000": 120000, "1.200": 1.2},
        {"CHF 1'200.50": 1200.5, "1’200": 1200, "1e-5": 1e-5, "¥300": 300},
        {"0.125": 0.125, "3.142": 3.142, "": None, "-": None, "$ -": None, "n/a": None},
    ],
)
def test_amounts_are_read_as_they_are_meant(read, written):
    assert amounts(read(table(*written), number_column="amount")) == [*written.values()]


@pytest.mark.parametrize(
    "cell", ["5k", "3 kg", "1.2.3", "12,34,5", "1.12.2024", "inf", "--5", "(5"]
)
def test_other_cells_are_bad_lines(read, cell):
    with pytest.raises(FormatError, match=r"line 2: column\['amount'\]: .* is not a finite number"):
        read(table(cell), number_column="amount")


@pytest.mark.parametrize(("cell", "both"), [("-1.200", [-1.2, -1200]), ("$1,200", [1200, 1.2])])
@pytest.mark.parametrize("before", [0, 1001])
def test_an_ambiguous_column_asks_for_its_mark(follow, cell, both, before):
    results = follow(table(*["7"] * before, cell), number_column="amount", skip_bad=True)
    assert [amounts(examples)[-1] for examples in results] == both


def test_another_column_or_the_model_settles_the_mark(read):
    content = "amount;fee;label\n-1.200;0,5;a\n"
    assert amounts(read(content, number_column=["amount", "fee"])) == [-1200]
    layout = "--number-column amount --decimal ,"
    assert amounts(read(table("-1.200"), layout=layout)) == [-1200]
    assert amounts(read(table("-1.200", "0.5"), layout=layout)) == [-1.2, 0.5]
    assert amounts(read('{"amount": 1.234, "label": "a"}', layout=layout)) == [1.234]


def test_a_cell_against_its_column_is_a_bad_line(read):
    with pytest.raises(
        FormatError, match=r"line 4: .*'3\.5' is no number with the decimal mark ','"
    ):
        read(table("1,5", "2,5", "3.5"), number_column="amount")


def test_a_weight_may_have_either_mark(read):
    examples = read("text;w;label\na;1,500;a\nb;2.500;a\n", weight_column="w")
    assert [one["weight"] for one in examples] == [1.5, 2.5]
