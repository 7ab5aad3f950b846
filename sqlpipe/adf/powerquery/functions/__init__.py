"""M's functions of values, and its constants."""

from sqlpipe.adf.powerquery.functions import lists, numbers, texts, times

FUNCTIONS = {
    name: row for each in (lists, numbers, texts, times) for row in each.FUNCTIONS for name in row.names.split()
}
_CHOICES = {
    "Order": "Ascending Descending",
    "JoinKind": "Inner LeftOuter RightOuter FullOuter LeftAnti RightAnti LeftSemi RightSemi",
    "JoinAlgorithm": "Dynamic PairwiseHash SortMerge LeftHash RightHash LeftIndex RightIndex",
    "MissingField": "Error Ignore UseNull",
    "Day": "Sunday Monday Tuesday Wednesday Thursday Friday Saturday",
    "RoundingMode": "Up Down AwayFromZero TowardZero ToEven",
    "Occurrence": "First Last All",
    "QuoteStyle": "None Csv",
    "GroupKind": "Local Global",
    "ExtraValues": "List Error Ignore",
    "RelativePosition": "FromStart FromEnd",
}
CONSTANTS: dict[str, object] = {
    **{f"{kind}.{name}": number for kind, names in _CHOICES.items() for number, name in enumerate(names.split())},
    **{name: name for name in ("Comparer.Ordinal", "Comparer.OrdinalIgnoreCase")},
    **numbers.CONSTANTS,
    "true": True,
    "false": False,
    "null": None,
}
