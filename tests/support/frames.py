"""Frames with no key column, and the edit that fills nulls and drops rows."""

import numpy as np
import pandas as pd

DROPPED_ROW_COUNT = 588


def create_rides(row_count=10_000, seed=0):
    """588 rides have a negative fare. Many rows are duplicates, and some tips are 0 or null."""
    random = np.random.default_rng(seed)
    rides = pd.DataFrame(
        {
            "city": random.choice(["Oslo", "Lima", "Pune"], row_count),
            "passengers": random.integers(1, 4, row_count),
            "fare": random.integers(5, 15, row_count) / 2,
            "tip": random.choice([0, 1.5, 2, np.nan], row_count, p=[0.5, 0.25, 0.2, 0.05]),
        }
    )
    rides.loc[random.choice(row_count, DROPPED_ROW_COUNT, replace=False), "fare"] = -1
    return rides


def clean_rides(rides):
    """Return the cleaned frame, and the number of nulls that were filled in its rows."""
    kept = rides[rides.fare > 0]
    return kept.fillna({"tip": 0}), int(kept.tip.isna().sum())
