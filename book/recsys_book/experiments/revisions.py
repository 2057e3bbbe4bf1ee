"""The revision of each component that shapes a record.

Raise one when its behaviour changes: the records that used it then count as missing.
tests/test_fingerprints.py fails on a change without a new revision.
"""

REVISIONS = {
    "recipe": 1,
    "simulator": 1,
    "metric": 1,
    "propensity": 1,
    "estimator": 2,
    "kernel": 1,
    "torch": 1,
    "concars": 1,
    "released": 1,
    "survey": 1,
    "gains": 1,
    "clicks": 1,
    "boosting": 2,
    "autoencoder": 1,
    "linear": 1,
    "als": 1,
    "blend": 2,
    "bayes": 1,
    "axes": 1,
    "rivals": 1,
    "flipped": 1,
    "audit": 4,
    "future": 1,
    "remedy": 1,
    "correction": 2,
}
