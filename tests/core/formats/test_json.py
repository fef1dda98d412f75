import json

import pytest

from oplt.formats import FormatError

EXAMPLES = [
    {"id": "7", "text": {"title": "Rye"}, "labels": ["bread"], "source": "desk"},
    {"features": {"price": 3.0}, "labels": [], "partial": True, "rejected": ["cake"]},
]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(json.dumps, EXAMPLES)),
        json.dumps(EXAMPLES),
        json.dumps(EXAMPLES, indent=2),
        "\n".join(json.dumps(example, indent=2) for example in EXAMPLES),
    ],
)
def test_lines_arrays_and_indented_objects_are_read(read, content):
    assert read(content) == EXAMPLES


def test_an_array_on_one_line_is_read_across_its_pieces(read):
    examples = [{"text": "é\\" * (n * 37 % 900), "labels": [str(n)]} for n in range(400)]
    examples[200]["text"] = "long " * 100_000
    assert read(json.dumps(examples)) == read(json.dumps(examples, ensure_ascii=False)) == examples


def test_annifs_form_is_read(read):
    document = {
        "document_id": "d1",
        "text": "On rye",
        "metadata": {"title": "Rye"},
        "subjects": [{"uri": "x:bread", "label": "Bread"}],
    }
    assert read(json.dumps(document)) == [
        {"id": "d1", "text": {"text": "On rye", "title": "Rye"}, "labels": ["x:bread"]}
    ]


def test_keys_of_other_names_are_named_by_options(read):
    content = '{"body": "Rye", "tags": ["a,b", 7], "views": 3}\n{"body": "Tea", "tags": "c d"}'
    with pytest.raises(FormatError, match=r"line 1: .*--text-column.*'rumpf'"):
        read(content.replace("body", "rumpf"))
    assert read(content, text_column="body", label_column="tags") == [
        {"text": "Rye", "labels": ["a,b", "7"]},
        {"text": "Tea", "labels": ["c d"]},
    ]
    with pytest.raises(FormatError, match="has no key 'tag'"):
        read(content, text_column="body", label_column="tag")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "Rye", "lables": []}', "did you mean labels"),
        ('{"text": "Rye"}', "labels: is missing"),
        ('{"text": "Rye", "labels": [" "]}', r"labels\[0\]: must not be blank"),
        ('{"features": {"x": NaN}, "labels": []}', "must be finite"),
        ('{"text": "\\ud800", "labels": []}', "surrogate"),
        ('{"text": "Rye", "subjects": [{}]}', r"subjects\[0\]: has no uri"),
        ("7", "must be an object"),
    ],
)
@pytest.mark.parametrize("layout", ["{0}\n{1}\n{0}\n", "[{0},\n{1},\n{0}]"])
def test_a_bad_example_is_named_and_costs_no_other(read, layout, line, cause):
    content = layout.format(json.dumps(EXAMPLES[0]), line)
    with pytest.raises(FormatError, match=f"line 2: .*({cause})"):
        read(content)
    assert read(content, skip_bad=True) == [EXAMPLES[0]] * 2


@pytest.mark.parametrize(
    ("end", "cause"),
    [(",\n", "line 3: the file ends inside"), ("\n{}]", "line 3: .*comma"), (',\n{"te', "line 3")],
)
def test_a_broken_array_cannot_be_skipped_over(read, end, cause):
    with pytest.raises(FormatError, match=cause):
        read(f"[\n{json.dumps(EXAMPLES[0])}{end}", skip_bad=True)


@pytest.mark.parametrize("number", ["NaN", "Infinity", "-Infinity"])
def test_a_number_that_only_python_writes_is_named(read, number):
    with pytest.raises(FormatError, match=r"line 1: features\['a'\]: must be finite"):
        read(f'{{"text": "crème", "features": {{"a": {number}}}, "labels": []}}')


@pytest.mark.parametrize("first", ["// exported", "```json"])
def test_a_line_above_an_array_is_named(read, first):
    with pytest.raises(FormatError, match="line 1: is not valid JSON"):
        read(first + '\n[\n {\n "text": "a",\n "labels": []\n }\n]\n')
