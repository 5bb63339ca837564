"""Reordering ads on a page, where an ad's click rate is C(slot)·P(x, ad)."""

from __future__ import annotations

import numpy as np

from revelation.arrays import Array


def slot_effects(shown: Array, clicks: Array) -> Array:
    """C(i)/C(first slot), from impressions M and clicks, each of shape (ad, slot).

    Good ads sit high, so pooled click rates fall too fast. Within one ad its quality cancels:
    Σₐ α·CTR(a, i) / Σₐ α·CTR(a, 1), with α = M(a,i)·M(a,1) / (M(a,i) + M(a,1)). The effect is
    NaN for a slot that shares no ad with the first, or none that was clicked in the first.
    """
    both = np.maximum(shown + shown[:, :1], 1e-300)
    here = (clicks * shown[:, :1] / both).sum(axis=0)
    first = (clicks[:, :1] * shown / both).sum(axis=0)
    effects = np.divide(here, first, out=np.full(len(here), np.nan), where=first > 0)
    return np.append(1.0, effects[1:])


def reweighting(effects: Array) -> Array:
    """What a click in slot i is worth in slot j: C(j)/C(i), or NaN where that is not known."""
    ratio = effects / np.where(effects > 0, effects, np.nan)[:, None]
    np.fill_diagonal(ratio, 1.0)
    return ratio


def reordered(page: Array, slot: Array, key: Array) -> Array:
    """Each ad's new slot, when each page's own slots are filled in order of rising `key`."""
    new = np.empty_like(slot)
    new[np.lexsort((slot, key, page))] = slot[np.lexsort((slot, page))]
    return new
