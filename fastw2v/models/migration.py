"""Converts a model of format version 1 to the current stored schema."""

from collections.abc import Collection
from typing import Any

from fastw2v.io import archive
from fastw2v.io.attributes import encode_attributes

_RUN_KEYS = {
    "data": "fingerprints",
    "cut": "task_layout",
    "units": "unit_count",
    "terms": "term_count",
}
_COMPARED_KEYS = {
    "the number of ranks": "rank_count",
    "the share of an epoch": "epoch_fraction",
    "the corpus": "corpus",
    "the counts": "counts",
    "the vocabulary": "vocabulary",
    "the pretrained part": "pretrained_vectors",
    "the frozen part": "frozen_rows",
    "the earlier training": "earlier_training",
}


def migrate_version_1(
    arrays: archive.Arrays,
    attributes: dict[str, Any],
    config_names: Collection[str],
    statistics_names: Collection[str],
) -> tuple[archive.Arrays, dict[str, Any]]:
    """Returns the arrays and the user's attributes.

    Version 1 kept the settings, the statistics and the user's attributes in one dict.
    """
    attributes = dict(attributes)
    migrated = dict(arrays)
    for entry, names in ("config", config_names), ("statistics", statistics_names):
        values = {name: attributes.pop(name) for name in names if name in attributes}
        migrated |= encode_attributes(entry, values)
    state = archive.decode_json(arrays["state"])
    state["running_training_loss"] = attributes.pop("running_training_loss", 0.0)
    migrated["state"] = archive.encode_json(state)
    if "run" in arrays:
        run = _rename_keys(archive.decode_json(arrays["run"]), _RUN_KEYS)
        for name in ("settings", "fingerprints"):
            run[name] = _rename_keys(run[name], _COMPARED_KEYS)
        migrated["run"] = archive.encode_json(run)
    return migrated, attributes


def _rename_keys(values: dict[str, Any], new_names: dict[str, str]) -> dict[str, Any]:
    return {new_names.get(name, name): value for name, value in dict(values).items()}
