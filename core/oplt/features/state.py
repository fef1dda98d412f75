"""The record that the kernels here read: the constants of `FeatureRecipe`, and a few counts."""

import numpy as np

STATE = np.dtype(
    [
        ("stem_length", "<i8"),
        ("word_length", "<i8"),
        ("detailed_characters", "<i8"),
        ("joins_broken_words", "<i8"),
        ("gram_characters", "<i8"),
        ("lead_characters", "<f8"),
        ("lead_floor", "<f8"),
        ("frequent_floor", "<f8"),
        ("frequent_share", "<f8"),
        ("least_field_length", "<f8"),
        ("category_weight", "<f8"),
        ("kept_features", "<i8"),
        ("kept_share", "<f8"),
        ("unseen_priority", "<f8"),
        ("unseen_weight", "<f8"),
        ("kind_weights", "<f8", (5,)),
        ("text_scale", "<f8"),
        ("text_bias", "<f8"),
        ("number_scale", "<f8"),
        ("number_bias", "<f8"),
        ("length_weight", "<f8"),
        ("measurement_weight", "<f8"),
        ("cross_weight", "<f8"),
        ("passage_words", "<f8"),
        # The examples with text that were counted, and the keys in the table of counts.
        ("texts", "<i8"),
        ("keys", "<i8"),
        # The examples with numbers, their distinct columns but for categories, and the columns
        # that have a record.
        ("rows", "<i8"),
        ("columns", "<i8"),
        ("measurements", "<i8"),
        ("most_measurements", "<i8"),
        # Moving averages over the texts: their characters, and the share of unseen words.
        ("usual_length", "<f8"),
        ("usual_unseen", "<f8"),
    ]
)
