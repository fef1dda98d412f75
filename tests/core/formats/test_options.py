"""An option that would have no effect on a file is reported."""

import pandas as pd
import pytest

from oplt.formats import Reader
from tests.core.formats.test_xlsx import workbook

CSV, FASTTEXT = "text,label\nRye,bread\n", "__label__bread Rye\n"
ARFF = "@relation 'r -C 1'\n@attribute bread {0,1}\n@attribute x numeric\n@data\n1,2\n"


@pytest.mark.parametrize(
    ("content", "format", "option", "value"),
    [
        (CSV, "csv", "sheet", "May"),
        (CSV, "csv", "label_prefix", "#"),
        (CSV, "csv", "label_xml", "labels.xml"),
        (workbook(["text", "label"], ["Rye", "bread"]), "xlsx", "quoting", "none"),
        ('{"text": "Rye", "labels": []}', "jsonl", "sheet", "May"),
        (FASTTEXT, "fasttext", "label_separator", ";"),
        (FASTTEXT, "fasttext", "weight_column", "votes"),
        (FASTTEXT, "fasttext", "no_label", "none"),
        ("Rye\t<gnd:1>\n", "annif", "id_column", "key"),
        ("0,4 1:0.5 7:2\n", "libsvm", "decimal", ","),
        (ARFF, "arff", "label_column", "x"),
    ],
    ids=lambda value: value if len(value) < 16 else "",
)
def test_an_option_of_another_format_is_reported(read, notes, content, format, option, value):
    assert read(content, **{option: value}) == read(content)
    said = f"data: the format {format} takes no --{option.replace('_', '-')}, so that has no effect"
    assert [note for note in notes if note.endswith(said)]


def test_so_it_is_for_a_folder_and_a_data_frame(tmp_path):
    (tmp_path / "rye.txt").write_text("Rye")
    notes, frame = [], pd.DataFrame({"text": ["Rye"], "label": ["bread"]})
    list(Reader(tmp_path, text_column="title", sheet="May", labelled=False, on_note=notes.append))
    list(Reader(frame, quoting="none", on_note=notes.append))
    assert "a folder takes no --text-column or --sheet," in notes[0]
    assert "a data frame takes no --quoting," in notes[1]


def test_what_a_model_remembers_of_other_formats_is_not(read, notes):
    assert read(FASTTEXT, layout="--sheet May --label-separator ';'") == read(FASTTEXT)
    assert notes == []


def test_inputs_without_labels_take_the_prefix_of_their_training_file(read):
    assert read("Rye\n", label_prefix="#", labelled=False) == [{"text": "Rye", "labels": []}]
    assert read("", label_prefix="#", labelled=False) == []
