import io

import pytest

from oplt.formats import FormatError, read_concepts


def read(text, encoding="utf-8", **options):
    concepts = read_concepts(io.BytesIO(text.encode(encoding)), on_note=print, **options)
    return {label: None if one.deprecated else one.name for label, one in concepts.items()}


@pytest.mark.parametrize(
    "content",
    [
        "<x:1>\tCrème, brûlée\t641.8\n<x:2>\t\n",
        "x:1\tCrème, brûlée\r\n\r\n<x:2>",
        'uri,notation,label_fr\nx:1,641.8,"Crème, brûlée"\nx:2,,\n',
        "Our subjects\nURI;Label_FR;\nx:1;Crème, brûlée;\nx:2;;\n",
        '"<x:1>"\t"Crème, brûlée"\n"<x:2>"\t""\n',
        "label\tname\nx:1\tCrème, brûlée\nx:2\t\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_names_are_read_and_no_name_means_retired(content, encoding):
    assert read(content, encoding) == {"x:1": "Crème, brûlée", "x:2": None}


def test_a_label_named_in_another_language_only_is_not_retired():
    content = "uri,label_en,label_de\nx:1,Bread,Brot\nx:2,Scone,\n"
    assert read(content) == {"x:1": "Bread", "x:2": "Scone"}
    assert read(content, language="de") == {"x:1": "Brot", "x:2": "Scone"}
    with pytest.raises(FormatError, match="has no column label_fi"):
        read(content, language="fi")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<x:1>\tBread\n<x:1>\tCake\n", "line 2: gives 'x:1' a second"),
        ("<x:1>\tBread\n<x:2> Cake\n", "line 2: has no tab"),
        ("<x:1>\tBread\n\tCake\n", "line 2: the label is blank"),
        ("Our subjects\t\n<x:1>\tBread\n", "line 1: 'Our subjects' is no URI and has no name"),
        ("uri,label_en\nx:1,Bread\nTotal,\n", "line 3: 'Total' is no URI"),
        ("Bread\t<x:1>\n", "line 1: has its <uri> in the second column"),
        ("x:1,Bread\nx:2,Cake\n", "is not a vocabulary"),
        ("__label__bread Rye\n", "is not a vocabulary"),
        ("", "holds no labels"),
    ],
)
def test_a_doubtful_vocabulary_is_refused(content, cause):
    with pytest.raises(FormatError, match=cause):
        read(content)


def test_a_name_keeps_its_own_quotes():
    assert read('<x:1>\t"Faust"\n') == {"x:1": '"Faust"'}


def test_a_file_that_retires_every_label_says_so(capsys):
    assert read("<x:1>\n<bread>\n") == {"x:1": None, "bread": None}
    assert "retires them all" in capsys.readouterr().out


@pytest.mark.parametrize("header", ["uri", "URI", "id", "label"])
def test_the_header_of_a_single_column_is_no_label(header, capsys):
    assert list(read(f"{header}\nx:1\nx:2\n")) == ["x:1", "x:2"]
    assert "taken for a header" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ('"uri"\n"x:1"\n""\n"x:2"\n', ["x:1", "x:2"]),
        ("Our subjects\n\nuri\nx:1\nx:2\n", ["x:1", "x:2"]),
        ("```csv\nuri\nx:1\n```\n", ["x:1"]),
        ("url\nuri\nurn\n", ["url", "uri", "urn"]),
        ('"Faust"\nGoethe\n', ['"Faust"', "Goethe"]),
    ],
)
def test_a_single_column_may_be_quoted_or_have_a_title(content, labels):
    assert list(read(content)) == labels
