import pytest

from oplt.formats import FormatError

HEADER = """% A comment
@RELATION 'stale: -C 1'
@ATTRIBUTE 'loaf\\'s weight' REAL
@attribute sour {0,1}
@attribute crust { soft , 'very hard' }
@attribute note string
@attribute bread {0,1}
@attribute "high altitude" {0,1}
@DATA
"""
XML = """<labels xmlns="http://mulan.sourceforge.net/labels">
<label name="bread"><label name="high altitude"/></label></labels>"""


@pytest.fixture
def read_rows(read, tmp_path):
    (tmp_path / "loaves.xml").write_text(XML)
    return lambda rows, **options: read(HEADER + rows, "loaves-train.arff", **options)


def test_dense_and_sparse_rows_agree_and_the_xml_wins(read_rows):
    rows = "0.5, 1, 'very hard', 'a, b}', 0, 1 % why\n{0 0.5, 1 1, 2 'very hard', 3 'a, b}', 5 1}\n"
    example = {
        "text": {"note": "a, b}"},
        "features": {"loaf's weight": 0.5, "sour": 1.0, "crust=very hard": 1.0},
        "labels": ["high altitude"],
    }
    assert read_rows(rows) == [example, example]


def test_a_nominal_left_out_of_a_sparse_row_has_its_first_value(read_rows):
    assert read_rows("{}") == [{"features": {"crust=soft": 1.0}, "labels": []}]


def test_a_missing_feature_is_left_out_and_a_missing_label_is_not_taught(read_rows):
    assert read_rows("?,?,?,?,?,0") == [
        {"features": {}, "labels": [], "partial": True, "rejected": ["high altitude"]}
    ]


@pytest.mark.parametrize(("count", "label", "feature"), [(1, "a", "b"), (-1, "b", "a")])
def test_without_xml_the_relation_line_marks_the_labels(read, count, label, feature):
    content = f"@relation 'r: -C {count}'\n@attribute a {{0,1}}\n@attribute b {{0,1}}\n@data\n1,1"
    assert read(content) == [{"features": {feature: 1.0}, "labels": [label]}]


def test_labels_must_be_named_somewhere(read, tmp_path):
    content = HEADER.replace("-C 1", "") + "{4 1}"
    with pytest.raises(FormatError, match="--label-xml"):
        read(content)
    xml = tmp_path / "elsewhere.xml"
    xml.write_text(XML)
    assert read(content, label_xml=str(xml))[0]["labels"] == ["bread"]
    xml.write_text(XML.replace("bread", "cake"))
    with pytest.raises(FormatError, match="has no attribute 'cake'"):
        read(content, label_xml=str(xml))
    xml.write_text(XML[:30])
    with pytest.raises(FormatError, match=r"cannot be read from .*elsewhere\.xml"):
        read(content, label_xml=str(xml))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,1,soft,x,1", "has 5 values, but there are 6"),
        ("{6 1}", "'6 1' is not an attribute's index"),
        ("{0 1, 0 2}", "gives an attribute twice"),
        ("{0 1", "must end with its }"),
        ("{0 1}, {2}", "no weight"),
        ("{0 inf}", "must be a finite number"),
        ("{2 burnt}", "has no value 'burnt'"),
        ("{4 2}", "is a label, so 0 or 1"),
    ],
)
def test_a_bad_row_is_named_and_costs_no_other(read_rows, row, cause):
    with pytest.raises(FormatError, match=f"line 10: .*{cause}"):
        read_rows(f"{row}\n{{4 1}}")
    assert [one["labels"] for one in read_rows(f"{row}\n{{4 1}}", skip_bad=True)] == [["bread"]]
