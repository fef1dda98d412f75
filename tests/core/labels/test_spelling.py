import pickle

import pytest

from oplt import OPLT, UnknownLabelError


def test_the_near_match_is_found_among_many_labels_that_look_alike():
    model = OPLT(closed_vocabulary=True, names_as_labels="new")
    model.load_vocabulary(
        {f"gnd:{7919 * n}-2": f"Subject {n}" for n in range(1, 9000)}, teach=False
    )
    meant = f"gnd:{7919 * 8500}-2"
    for typed in (meant + "x", meant[:-2], meant[1:], "GND" + meant[3:], "subject 8500"):
        with pytest.raises(UnknownLabelError, match=f"did you mean '{meant}'"):
            model.learn_one("text", [typed])


def test_the_near_match_follows_new_labels_and_edits():
    model = OPLT()

    def hint(typed):
        with pytest.raises(UnknownLabelError) as caught:
            model.retire_label(typed)
        return str(caught.value).partition("did you mean ")[2]

    assert hint("sourdouhg") == ""
    model.learn_one("rye", ["sourdough"])
    assert hint("sourdouhg") == "'sourdough'?"
    model.rename_label("sourdough", "levain")
    assert (hint("sourdouhg"), hint("levian")) == ("", "'levain'?")
    model.load_vocabulary({"levain": "Sauerteig"}, teach=False)
    assert hint("sauerteig") == "'levain'?"


@pytest.mark.parametrize("name", ["Rye", None])
def test_a_label_that_is_only_in_the_vocabulary_is_not_offered_as_its_own_near_match(name):
    model = OPLT()
    model.load_vocabulary({"g:1": name}, teach=False)
    for call in (model.retire_label, model.restore_label, model.label_info):
        with pytest.raises(UnknownLabelError, match=r"only in the vocabulary, [^?]*$"):
            call("g:1")


def test_a_loaded_model_gives_the_near_matches_of_one_that_kept_its_index():
    model = OPLT()

    def hints(of):
        for typed in ("bred", "BREAD", "bread 1", "read 12", "lof"):
            with pytest.raises(UnknownLabelError) as caught:
                of.retire_label(typed)
            yield str(caught.value)

    for label in ["bread", "Bread", "loaf", *(f"bread {n}" for n in range(30, 9, -1))]:
        model.learn_one("text", [label])
        if label == "bread 20":
            model.merge_labels(["loaf"], "bread")
        assert list(hints(model)) == list(hints(pickle.loads(pickle.dumps(model))))
    assert all("did you mean" in hint for hint in hints(model))
