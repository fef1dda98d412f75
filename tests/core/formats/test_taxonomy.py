import gzip
import io

import pytest

from oplt.formats import FormatError, read_taxonomy
from oplt.formats.taxonomy import read_links


@pytest.mark.parametrize(
    "content",
    [
        b"label\tparent\nfood\t\nrye bread\tfood\n",
        b"label\tparent\nfood\nrye bread\tfood\nrye bread\tfood\n",
        b"label\tparent\n<rye bread>\t<food>\n",
        b'Our subjects\n\nParent;Name;Label;\r\n;Food;food;\r\nfood;"Rye; dark";rye bread;\r\n',
        "label,parent\nrye bread,food\n".encode("utf-16"),
        gzip.compress(b"label,parent\n\nrye bread, food\n"),
    ],
)
def test_a_table_of_labels_and_parents_is_read(content):
    assert read_taxonomy(io.BytesIO(content)) == {"rye bread": "food", "food": None}


def test_a_parent_without_a_row_is_noted_where_the_other_tops_have_one(notes):
    read_taxonomy(io.BytesIO(b"label,parent\nrye,Food\n"), on_note=notes.append)
    assert notes == []
    read_taxonomy(io.BytesIO(b"label,parent\nfood,\nrye,Food\n"), on_note=notes.append)
    assert "line 3: the parent 'Food' has no row" in notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label,parent\nrye,a\na,b\nb,c\nc,a\n", "line 3: 'a' is its own ancestor"),
        ("label,parent\nrye,rye\n", "line 2: 'rye' is its own ancestor"),
        ("label,parent\n,bread\n", "line 2: the label is blank"),
        ("label,parent\nrye,bread,food\n", "line 2: has 3 cells"),
        ("label,parent\n", "holds no labels"),
        ("rye,bread\n", "is not a taxonomy"),
        ("", "is not a taxonomy"),
    ],
)
def test_a_bad_table_is_named_by_line_and_label(content, message):
    with pytest.raises(FormatError, match=message):
        read_taxonomy(io.BytesIO(content.encode()))


def test_a_label_has_a_row_for_each_parent_and_a_tree_keeps_the_first():
    content = b"label,parent,name\nrye,bread,Rye\nrye,grain,\n"
    taxonomy = read_links(io.BytesIO(content))
    assert (taxonomy.parents, taxonomy.names) == ({"rye": ["bread", "grain"]}, {"rye": "Rye"})
    assert read_taxonomy(io.BytesIO(content)) == {"rye": "bread", "bread": None}
