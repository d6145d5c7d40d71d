"""Spark's functions, by their results and by the way in which they lose a value when ANSI mode is off."""

CASTS = {"tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "boolean", "date", "timestamp"}
"""Functions that cast to the type of their name."""

WITH_UNIT = {"date_add", "dateadd", "date_diff", "datediff", "timestampadd", "timestampdiff", "timediff"}
"""With three arguments, these functions take a unit such as DAY as the first."""
NULL_ON_FAILURE = WITH_UNIT | {
    "to_date", "to_timestamp", "to_timestamp_ltz", "to_timestamp_ntz", "unix_timestamp", "to_unix_timestamp",
    "from_unixtime", "make_date", "make_timestamp", "make_timestamp_ltz", "make_timestamp_ntz", "make_interval",
    "next_day", "last_day", "add_months", "months_between", "date_sub", "date_format", "date_trunc", "trunc",
    "from_utc_timestamp", "to_utc_timestamp", "convert_timezone", "extract", "date_part", "datepart", "year", "quarter",
    "month", "monthname", "day", "dayname", "dayofmonth", "dayofweek", "dayofyear", "weekday", "weekofyear", "hour",
    "minute", "second", "timestamp_seconds",
}  # fmt: skip
"""These functions give NULL only for NULL, and for an argument that is no valid date or number."""

TOTALS = {"sum", "avg", "mean"}
OF_NUMBERS = TOTALS | {
    "abs", "negative", "positive", "sign", "signum", "round", "bround", "ceil", "ceiling", "floor", "rint", "pow",
    "power", "sqrt", "cbrt", "exp", "expm1", "ln", "log", "log2", "log10", "log1p", "hypot", "sin", "cos", "tan", "cot",
    "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "degrees", "radians", "mod", "pmod", "median",
    "percentile", "percentile_approx", "approx_percentile", "std", "stddev", "stddev_pop", "stddev_samp", "variance",
    "var_pop", "var_samp", "skewness", "kurtosis", "corr", "covar_pop", "covar_samp",
}  # fmt: skip
"""These functions cast text to a number, and take invalid text for NULL."""

NUMBERS_AT = {
    "substr": (1, 2), "substring": (1, 2), "left": (1,), "right": (1,), "lpad": (1,), "rpad": (1,), "repeat": (1,),
    "split_part": (2,), "substring_index": (2,), "slice": (1, 2), "chr": (0,), "char": (0,), "format_number": (0,),
}  # fmt: skip
"""These functions cast only the arguments at these positions to numbers."""

GIVING_TEXT = {
    "substr", "substring", "trim", "ltrim", "rtrim", "lower", "upper", "replace", "regexp_extract", "regexp_replace",
    "split_part", "concat_ws", "string", "get_json_object",
}  # fmt: skip
GIVING_INTEGER = {
    "count", "count_if", "year", "month", "day", "hour", "length", "size", "datediff", "row_number", "rank",
}  # fmt: skip
