"""Expressions that are chosen by hand."""

_EVERYDAY = r"""
money_0 / money_1; money_0 * (1 - rate_0) * (1 + rate_1); -money_0; -total_0 % 7; round(money_0 / 3, 2); money_0 * 100
int_0 + int_1; int_0 * 1000; long_0 - 1; int_0 / int_1; long_0 div long_1; pmod(int_0, 7); abs(int_0); -int_0
CASE WHEN flag_0 THEN 1 ELSE 0.5 END; if(flag_0, 1, 0.5d); coalesce(money_0, 0); nvl(count_0, 'none')
nullif(count_0, 0); nvl2(name_0, 1, 0); greatest(count_0, money_1, 0); least(date_0, date_1); count_0 IN (1, 2, 7)
name_0 IS DISTINCT FROM name_1; CAST(amount_0 AS INT); CAST(amount_0 AS DOUBLE); CAST(amount_0 AS FLOAT) / 10
CAST(amount_0 AS DECIMAL(12, 2)); try_cast(amount_0 AS BIGINT); amount_0 = 12; amount_0 > 1.5; amount_0 + 1
CAST(amount_0 AS BOOLEAN); CAST(price_0 AS STRING); CAST(price_0 AS DECIMAL(18, 2)); CAST(money_0 AS INT) = 2
CAST(money_0 AS DECIMAL(10, 1)) >= 2.5; round(price_0, 2); round(count_0, -1); floor(price_0); ceil(money_0)
sqrt(price_0); pow(price_0, 2); pow(2, count_0 % 5 + 5); sign(price_0); price_0 BETWEEN 1 AND 20; CAST(stamp_0 AS DATE)
CAST(stamp_0 AS TIMESTAMP); to_date(stamp_0); to_date(stamp_0, 'yyyy-MM-dd')
to_timestamp(stamp_0, 'yyyy-MM-dd HH:mm:ss'); unix_timestamp(stamp_0); unix_timestamp(moment_0)
to_date(date_format(date_0, 'M/d/yyyy'), 'M/d/yyyy'); to_date(date_format(date_0, 'dd-MMM-yy'), 'dd-MMM-yy')
to_timestamp(date_format(moment_0, 'MM/dd/yyyy hh:mm:ss a'), 'MM/dd/yyyy hh:mm:ss a'); from_unixtime(int_0)
to_timestamp(date_format(moment_0, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"), "yyyy-MM-dd'T'HH:mm:ss.SSSXXX")
datediff(date_0, date_1); datediff(stamp_0, '2020-01-01'); date_add(date_0, count_0); date_0 - 1
add_months(date_0, count_0); last_day(date_0); next_day(date_0, 'Mon'); months_between(date_0, moment_1)
make_date(2024, count_0, count_1); date_trunc('month', moment_0); date_trunc('week', stamp_0); trunc(date_0, 'quarter')
date_format(date_0, 'yyyy-MM'); extract(DAY FROM stamp_0); extract(DOW FROM moment_0); dayofweek(date_0)
weekday(date_0); weekofyear(date_0); quarter(date_0); date_0 + INTERVAL 1 DAY; date_0 - INTERVAL '3' MONTH
moment_0 + INTERVAL '2 hours'; moment_0 - INTERVAL 1 YEAR; timestampdiff(HOUR, moment_0, moment_1)
date_0 >= '2024-01-01'; moment_0 < date_1; CAST(moment_0 AS DATE) = '2024-03-31'; CAST(moment_0 AS BIGINT)
CAST(int_0 AS TIMESTAMP); hour(moment_0); year(date_0) = 2024; concat_ws('-', name_0, count_0, date_0)
name_0 || ' ' || name_1; substring(name_0, 2, 3); substring(name_0 FROM 2 FOR 3); substr(name_0, -3); left(name_0, 2)
right(name_0, count_0); split(name_0, '@')[1]; split_part(name_0, '-', 2); substring_index(name_0, '@', -1)
lpad(count_0, 5, '0'); rpad(name_0, 10); replace(name_0, ' ', ''); translate(name_0, 'ab', 'x'); instr(name_0, 'n')
locate('n', name_0, 3); position('n' IN name_0); upper(trim(name_0)); lower(name_0); initcap(name_0)
trim(LEADING 'A' FROM name_0); trim(BOTH ' b' FROM name_0); length(name_0); name_0 LIKE 'A%'; name_0 ILIKE '%LEE'
name_0 RLIKE '^[^@]+@[^@]+\\.[a-z]+$'; regexp_extract(name_0, '(\\d*)$'); regexp_replace(name_0, '\\s+', '_')
md5(name_0); sha2(concat_ws('|', name_0, count_0), 256); hash(name_0, count_0); xxhash64(name_0); hex(name_0)
CAST(unbase64(base64(name_0)) AS STRING); size(split(name_0, ' ')); element_at(split(name_0, ' '), -1); ints_0[count_0]
array_contains(ints_0, 1); array_join(sort_array(array_distinct(texts_0)), ','); concat_ws(',', texts_0)
array_max(ints_0); transform(ints_0, x -> x * 2); filter(ints_0, x -> x > count_0); counts_0['a']
map('a', 1, 'b', 2)[name_0]; map_keys(counts_0); format_string('%s-%05d', name_0, count_0)
to_date(20240200 + count_0, 'yyyyMMdd'); array_except(ints_0, ints_1); pair_0.n; named_struct('n', name_0, 'd', date_0)
to_json(struct(name_0, money_0, price_0, date_0, moment_0, ints_0))
"""
_DELICATE = """
coalesce(money_0, 0) % 1; (count_0 = 1 OR count_0 = 2) AND (count_0 = 3 OR count_0 = 7); CAST(money_0 AS INT) < 0
NOT (count_0 <> 1 AND count_0 <> 2) AND NOT (count_0 <> 3 AND count_0 <> 7); whole_0 = numeral_0; NULL / total_0
CAST(double_0 AS STRING); CAST(double_0 AS DECIMAL(38, 35)); CAST(anydouble_0 AS STRING); try_cast(wide_0 AS INT)
weekday(day_0); base64(bytes_0); unix_timestamp(time_0); substr(text_0, rate_1); try_cast(long_0 AS INT) > 5
round(money_0, 1) = 1; money_0 / 3 > 0.333333
"""


def _listed(lines):
    return [sql for line in lines.strip().splitlines() for sql in line.split("; ")]


EVERYDAY = _listed(_EVERYDAY)
"""Models commonly hold these. Over the columns of ordinary values, none may need Spark."""
DELICATE = _listed(_DELICATE)
"""Sail answers these differently unless they are rewritten with care."""
