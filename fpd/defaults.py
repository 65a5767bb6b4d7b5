"""The choices that a user has about classifying and matching. Light enough for any module to import."""

EXPERTS = ("variance-graph", "region-knn", "recursive-net", "dynamic-masks", "fingercode", "orientation-net")
DEFAULT_EXPERTS = ("recursive-net", "orientation-net")

RULES = ("weighted", "mean", "product", "knn")
DEFAULT_RULE = "weighted"

DEFAULT_BIN_ERROR = 0.002  # the share of a finger's pairs of touches that may get no class in common
MAX_BIN_ERROR = 0.5

DEFAULT_FALSE_MATCH_RATE = 1e-4  # for each search
