"""What every model of release 0.1.0 has. No value here may ever change."""

from typing import Any

# ruff: noqa: C408
# fmt: off
RECIPE_1: dict[str, dict[str, Any]] = {
    "settings": dict(
        growth="greedy", arity=None, learner="arow", storage="compact", one_label=False, trees=1,
        max_memory=2 * 10**9, max_labels=2_000_000, seed=0, regularization=None,
        learning_rate=None, search_limit=300, sample_every=16, costs="f1", closed_vocabulary=False,
        preset="fast", algorithm="oplt", forest_trees=50, teach_names=False,
        names_as_labels="new", encoder=None, encoder_checksum=None, embedding_size=None,
        field_weights="", strip_html=False,
    ),
    "features": dict(
        stem_length=4, word_length=7, detailed_characters=200, whole_weight=0.7, stem_weight=1.0,
        pair_weight=0.6, kept_features=48, kept_share=1 / 8, unseen_weight=0.7,
        unseen_priority=0.5, text_scale=1.3, number_scale=0.85, text_bias=0.4, number_bias=0.3,
        length_weight=0.3, memory_share=1 / 16, gram_characters=0,
        joins_broken_words=0, least_field_length=0.0, category_weight=1.0, frequent_floor=1.0,
        gram_weight=0.5, lead_characters=80, lead_floor=1.0, frequent_share=1.0,
    ),
    "tree": dict(
        arity=14, root_blocks=4, balance=0.35, binary_balance=0.5, arow_regularization=0.6,
        arow_rate=0.55, arow_unit=2**-12, arow_least_loss=0.75, adagrad_regularization=0.01,
        adagrad_rate=1.0, adagrad_unit=2**-10, adagrad_least_loss=0.05, adagrad_share=0.3,
        smoothing=0.01, inner_weight=0.8, head_start=2.0, rejection_cost=0.7, rejection_steps=12,
        sample_search_limit=64, extra_candidates=3, table_gaps=0.25, headroom_share=1 / 32,
        evicted_share=0.1, eviction_sample=2048, eviction_batch=1 / 512, noise=0.0,
        most_noise=0.0,
    ),
    "decisions": dict(
        shortlist=8, always_sampled=256, calibration_top=5, calibration_prior=2.0,
        calibration_slope=0.01, calibration_start=50, calibration_age=3.0, calibration_memory=4000,
        set_prior=3.0, set_rate=0.3, set_memory=4000, set_true_path=0.25, propensity_a=0.55,
        propensity_b=1.5,
    ),
    "memory": dict(
        examples_share=1 / 8, names_share=1 / 16, rare_examples=4.0, index_depth=4,
        index_least=0.08, proposals=32, neighbours=16, run_surprise=6.0, sorted_share=0.25,
        rehearsals=4, long_run=200.0, change_share=0.6, change_evidence=12.0, name_ending=0.4,
        name_word=1.0, name_pair=1.0, name_postings=3, name_characters=3000, names_every=128,
    ),
    "ranker": dict(
        tree_candidates=16, name_matches=8, other_candidates=12, least_coverage=0.45,
        untaught_tree=0.1, untaught_mention=1.5, untaught_offset=-4.7, untaught_doubt=20.0,
        vote_power=4, known_weight=1.0, known_floor=0.02, rejection_odds=7.0, always_sampled=8192,
        sample_every=4, rate=0.1, label_rate=0.1, floor=100.0, fading=0.9999, miss_examples=1000.0,
        weight_same_input=2.0, weight_one=-1.5, weight_tree_odds=-0.8, weight_log_vote=0.7,
        weight_margin_gap=0.3, weight_margin_share=1.0, weight_name_strength=2.2,
        prior_examples=100.0,
    ),
    "embeddings": dict(
        labels_share=3 / 32, examples_share=1 / 32, most_examples=32_768, name_examples=2.0,
        mean_memory=200.0, near_labels=12, near_examples=16, label_sharpness=15.0,
        example_sharpness=15.0, rejection_odds=6.0, run_surprise=3.0, short_text=150, long_text=500,
        aged_trust=0.4, trust_examples=200.0, prior_variance=0.01, drift_variance=1e-6,
        weight_one=0.0, weight_word_odds=0.0, weight_word_gap=0.02, weight_trusted_gap=1.6,
        weight_mean_odds=0.8, weight_mean_share=0.0, weight_mean_nearness=0.0,
        weight_example_gap=0.3, weight_vote=2.5, weight_log_vote=0.5, weight_rarity=0.0,
    ),
    "classifiers": dict(
        memory_share=1 / 32, negatives=12, ranked_negatives=6, rehearsals=3, rate=0.7, floor=0.01,
        least_error=0.02, least_slope=0.01, label_power=0.5,
    ),
    "forest": dict(
        leaf_size=10, leaf_labels=100, spare_labels=4, rejected_share=0.5, ndcg_rounds=10,
        loss_weight=5.0, solver_rounds=3, solver_passes=4, forest_share=0.8, distance_weight=30.0,
        vector_features=256, known_features=16, known_weight=0.35, clusters=10, cluster_rounds=2,
        sample_size=20_000, dimensions=10_000,
    ),
}
# fmt: on
