"""SQL queries give Spark's columns and rows on Sail, or else are left to Spark."""

import pyspark
import pytest

from tests.engines.sail.whole_queries import cases

JOINS = [
    f"select * from (select id, s, k, d from t) a {how} join u b {condition}"
    for how in ("inner", "left", "right outer", "full", "left semi", "anti")
    for condition in ("using (k)", "using (d, s)", "on a.k <=> b.k and a.id < 7", "on a.k < b.k or a.d = b.d")
] + cases("""
select t.id, e.v from t left join e on t.k = e.k
select * from u a, u b, (select id from t) c where a.k = c.id and b.k = c.id + 1
select * from e full join u using (k)
select t.id, u.v from t cross join u where t.k = u.k and v > 100
select t.id, u.v, w.v w from t, u right join u w on w.k = u.k + 3 and t.id = 1
select a.id, b.id other from t a join t b on a.k = b.k and a.id <> b.id
select k, t.k tk, u.k uk from t full join u using (k)
select u.*, t.id from t left join u using (s, k)
select b.*, c.* from (select s from u) a full join u b using (s) join u c using (v)
select * from (select id, s, k from t) natural left join u
select t.id, u.v, w.v w from t left join (u join u w on w.k = u.k + 1) on t.k = u.k
select /*+ broadcast(u) */ * except (st, A) from t semi join u on t.k = u.k
select * from u a join u b using (k) left join u c using (K)
select * from (select k, k from u) x(p, q) join (select k p from u) y using (p)
select t.id, x.one from t left join (select k, 1 one, coalesce(v, 0) z from u) x on t.k = x.k where z is null
select t.id, u.v from t full join u on t.k = u.k where t.k is null or u.k is null
select t.id, u.v from t left join u on false
select t.id, u.v from t join u on t.m = u.k
select t.id, u.v from t join u on t.d <=> u.d
select t.id, u.v from t join u on t.s <=> u.s where u.v = 400
select t.st, t.a, u.v from u left join t on t.k = u.k
select u.v, t.st.x, t.st.y from u left join t on t.k = u.k
""")
SETS = [
    f"select {columns} from t {operation} select {columns} from u"
    for operation in ("union", "union all", "intersect", "except", "intersect all", "except all")
    for columns in ("k", "d", "s, k")
] + cases("""
select id from t intersect select k from u
select k from u intersect select id from t
select id from t minus select k from u
select k from u union select k from e union all select 2
select 1 x union all select 2 intersect select 3
select 1 x union all select 1 except select 2
select m from t union all select n from t
select k, null z from u union all select 2.5d, 'x'
select k from u union all select s from u
select day from t union select timestamp '2020-02-29 00:00:00'
select null z union select null
select a, st from t union select a, st from t
select distinct d, b from t
select distinct k, k from t
select distinct * from e
select count(*) from (select k from u union all select k from u union all select 1)
select * from values (1, 'a', null), (2.5, null, null) v(x, y, z)
values 1, 2L, null
""")
COMMON_TABLES = cases("""
with x as (select k, count(*) n from t group by k) select * from x a join x b on a.n = b.n
with u as (select k + 1 k from u), w(z) as (select * from U) select * from w
with x as (select 1 a) select * from (with x as (select 2 a) select * from x) p, x
with x as (select k from u) select id from t where k in (select * from x)
with x as (select id from t order by id desc limit 3) select * from x union all select * from x
""")
SUBQUERIES = cases("""
select id from t where k in (select k from u)
select id from t where d in (select d from u)
select id from t where k not in (select k from u)
select id from t where k not in (select k from u where k is not null)
select id from t where id not in (select k from e)
select id from t where not (s in (select s from u where v > 100 and v < 400))
select id from t where k in (select k from u where u.s = t.s)
select id from t where k in (select max(k) from u group by s)
select id from t where k in ((select k from e))
select id from t where k not in ((select k from e))
select id from t where (k, s) in (select k, s from u)
select id, (select count(*) from u where u.k < t.k or u.s = t.s) x, (select max(v) from u where t.b) y from t
select id from t where exists (select 1 from u where u.k = t.k and v > id * 50)
select id from t where not exists (select * from u where u.k = t.k or u.s = t.s)
select id from t where exists (select 1 from u where k = id)
select id from t where exists (select 1 from u where t.b)
select id from t where exists (select count(*) from e)
select id from t where exists (select distinct count(*) from e)
select id from t where exists (select explode(a) from t where id = 2)
select id from t where not exists (select k from u group by k having count(*) > 2)
select id from t where id = 9 or exists (select 1 from u where u.k = t.k)
select id, exists (select 1 from u where u.s = t.s) x, not exists (select 1 from e) y from t
select id, (select max(v) from u) x, (select count(*) from e) y, (select v from e) z from t
select id, (select s from u order by v desc nulls last limit 1) x, (select a from t where id = 5) y from t
select id, (select count(*) + 1 from u where u.k = t.k) x, (select sum(v) from u where t.d = u.d) y from t
select id, (select coalesce(max(v), -1) from u where u.k = t.k + 1 and u.s = t.s) x from t
select id, (select s from u where u.v = t.id * 100) x from t
select id from t where n > (select avg(n) from t o where o.k = t.k)
select id from t where (select count(*) from u where u.k = t.k) = 0
select k, count(*) c from t group by k having count(*) > (select min(k) from u)
select count(*) c, (select max(k) from u) x from e
select id from t where k not in (select k from u where u.v > t.id * 40)
select id from t where id = 9 or id in (select k from u where k > 1)
select id, id in (select k + 1 from u where u.s = t.s) x, id not in (select k from e) y from t
select id, (select count(*) from u where u.k % 2 = t.m) x from t
""")
GROUPS = cases("""
select d, count(*), sum(k), COUNT(distinct S), max(t.s), round(avg(m), 1), sum(id) / count(*) from t group by d
select count(*), sum(v), min(s), count(distinct k, s) from e
select k, count(*) from e group by k
select count(*) from e group by 'x'
select 1 one from e having true
select k % 2 odd, b, count(*) from t group by 1, 2
select k % 2 odd, count(*) from t group by odd
select k % 2 k, count(*) from t group by k
select k % 2 + 1 x from t group by k % 2
select -k k, count(*) c from t group by k having k > 1
select k + 1 k from t group by k + 1 having k = 2
select k + 1 k from t group by k + 1 having k + 1 = 2
select k, sum(id) id from t group by k having id > 8
select k, sum(id) id from t group by k having sum(id) > 8 and id < 13
select -k k, max(id) id from t group by k having k > 1 and id > 5
select k from t group by k having max(s) > 'a'
select k, sum(m) m, avg(id) id from t group by k having m > 2 and id > 3
select id, first(s) x, last(m, false) y, any_value(b) z from t group by id
select st.x, count(*) from t group by st.x
select st.x, count(*) from t group by st
select a, count(*) from t group by a
select UCASE(t.s) || 1 x, k != 1 y, typeof(k <> 1) z from t group by concat(upper(S), 1), k <> 1
select T.K, count(*) from t group by k, t.k
select * from u group by k, s, d, v
select k, upper(s) x, sum(v) + k y from u group by all
select count(*) from e group by all
select * from (select 'a' x, count(*) c from t union all select 'b', max(k) from u) where x = 'b'
select c, id from (select count(*) c from u) right join t on 1 = 1 * 2
select 1 one, count(*) from e group by all
select count(distinct k) a, count(distinct s) b, sum(distinct k) c, count(*) filter (where b) d from t
select k, s, sum(v) x, grouping(k) g, grouping_id() h from u group by rollup(k, s)
select k, d, count(*) c, sum(k) x, grouping_id(k, d) h from u group by cube(k, d)
select id, b, count(*) c from t group by id, b with rollup having grouping(b) = 1
select id, k, b, count(*) c, grouping_id() g from t group by grouping sets ((id, b), (k, id), id, (id))
select k, count(*) c from u group by grouping sets ((), k, ())
select k % 2 odd, coalesce(s, 'all') s, count(distinct v) c from u group by rollup(1, s) having odd is null
select k, count(*) c, rank() over (order by count(*)) r from u group by rollup(k)
select k, count(*) c from e group by rollup(k)
""")
WINDOWS = cases("""
select id, rank() over (order by d) a, dense_rank() over (partition by d order by k desc) b from t
select id, sum(id) over (order by k nulls last) a, count(s) over (partition by k) b, max(s) over () c from t
select k, sum(sum(id)) over (order by k) a, rank() over (order by count(*) desc) r from t group by k having k > 0
select id, round(sum(m) over w / 3, 1) a, lag(s) over w b from (select * from t) window w as (order by id)
select * from (select id, row_number() over (partition by k order by id desc) r from t) where r = 1
select * from (select id, k, count(*) over (order by id) r from t) where k = 2
select k, m, row_number() over (partition by k order by m) r from t
select * from (select id, row_number() over (partition by b order by k) r from t) where r = 1
select * from (select id, row_number() over (order by k desc) r from t) x where id > 0 and x.r < 2
with x as (select s, row_number() over (order by s desc) r from runs) select * from x where r between 2 and 5
select id, count(*) over (order by day range between 18321 preceding and current row) x from t
select id, rank() over (order by c) r from t left join (select k, 5 c from u) x using (k)
select id, count(*) over (partition by x.k) c from (select k from u where k = 2) x right join t on x.k = t.k
select id, rank() over (order by u.k) r from t full join u on u.k = t.k and u.k = 2
select id, rank() over (order by x nulls last) r from (select id, max(v) over (order by id) x from runs)
select id, rank() over (order by x desc) r from (select id, min(v) over (order by id) x from runs)
select distinct k, count(*) over (partition by k) c from t
select v, row_number() over (order by v) r, sum(v) over () x from e
select id, rank() over (order by 1) r, count(*) over (partition by 1) c from t
select id, sum(id) over (order by k range between current row and unbounded following) x from t
select id, sum(id) over (order by d desc range between current row and current row) x from t
""")
NAMES = cases("""
select ID, T.s, `k`, St.y, t.st.X, st.*, (st).x p, st['Y'] q, a[1] r from t
select t.x from (select st t from t) o
select st.x from (select 7 x, st from t) st
select id + 1, id * n, 'x', 3, true, cast(K as string), length(s), coalesce(k, 0), id > 2, year(day) from t
select struct(id, id + 1, st.y, cast(k as string), a[0], t.n, 1, s as z) x from t
select id + 1 x, x * 2 y, x, y + id id, id z from t
select k, sum(id) x, x / count(*) y from t group by k
select `a b`, `c``d`, `é` from (select 1 `a b`, 2 `c``d`, 3 `É`)
select c1, c2 from (select id c2, 'c1' c1 from t)
""")
LITERALS = cases(r"""
select 1 + 2 * 3 - 4 % 3 a, 7 - 2 - 1 b, -2 * -id c, 1 + 2 || 3 d, 7 div 2 * 2 e, - - 1 f, 2 - -1 g from t
select not k = 1 and b or id = 2 a, k = 1 is null b, k between 1 and 2 and b c, not k in (1) d from t
select b is true a, b is not false c, k is distinct from 1 d, k not between 2 and 3 e, k = 1 = b f from t
select 2147483648 a, -2147483648 b, 9223372036854775808 c, 1. d, .50 e, 0.00 f, 1e2 g, 1y h, 1.5f i, 10bd j, -0.0 k
select 'a\'b' a, "q" b, 'x\ny\\' c, r'\n' d, '\u00e9' e, '\%\q' f, x'00ff' g, '{0}' h, '--' i /* c */ -- d
select date '1969-12-31' a, timestamp '2021-03-28 02:30:00.5' b, case k when 1 then 'x' else 'y' end c from t;
select id from t where d > 1 and d <> 1.5
select id from t where d = 0
select cast(s as varchar(1)) x from t
select id from t where k = 1 or k is null and not b
""")
GENERATORS = cases("""
select id, x from t lateral view explode(a) v as x
select id, v.* from t lateral view outer posexplode(a) v
select id, x, y from t lateral view explode(a) v as x lateral view outer explode(a) w as y where x > 1 or y is null
select explode_outer(a), id, st from t
select id, posexplode(array(s, 'x')) as (p, q) from t
select k, explode(array(min(id), max(id))) x from t group by k
select count(*) from t lateral view explode(array(st, st)) v as x where x.y = 'p'
""")
ORDERED = cases("""
select id from t order by d, id
select id from t order by d desc, s desc
select s from t order by s nulls last
select id, b from t order by 2 desc nulls first, day, 1
select -id id from t order by id
select -id id from t order by t.id
select -id id from t order by id + k, id
select cast(n as string) from t order by n
select id k, k id from t order by k desc
select k, count(*) c from t group by k order by c desc, max(id)
select -k k from t where k > 0 group by k order by k
select k from t group by k order by sum(id), k
select distinct k + 1 x from t order by x desc
select k from u union select id from t order by k desc limit 4
select id from t order by d desc, id limit 3
select id from t order by k nulls first, id limit 3 offset 1
select id from t order by id offset 7
select k, count(*) c from t group by k having count(*) > 1 order by count(*), k
select id, u.k from t left join u on u.k = t.k and u.k = 2 order by u.k desc, id
select k from t order by k desc limit 4
select id from t order by id limit 0
select id from t order by id limit 5 offset 20
(select id, s from t order by id limit 4) order by s desc, id
select * from (select id from t order by id desc limit 4) where id < 8
select * from (select k from u limit 6) order by k
select k, sum(v) x from u group by rollup(k) order by grouping(k), k desc
""")
UNSURE = cases("""
select id, row_number() over (order by k) r from t
select * from (select id, lag(id) over (order by k) r from t) where id = 8
select id, sum(id) over (order by k rows unbounded preceding) r from t
select id, ntile(2) over (order by d) r from t
select id, last(id) over (order by k) r from t
select id from t order by k limit 1
select id from t order by k desc limit 3 offset 2
select * from (select id from t order by k desc limit 2) where id = 3
select id from t limit 3
select first(id) x from t
select max_by(id, b) x from t
select max(d) x from u where d = 0
select named_struct('x', -id) st from t order by st.x
select k, avg(id) id from t group by k having id > 2.55
select max(s) k from t group by b having k not between 'b' and 'c'
select id, k in (select k from u) x from t
select id, row_number() over (order by k) r from t where id < 3
select * from (select d, row_number() over (order by k) r from t where id < 3) where r = 1
select * from (select id, row_number() over (order by k desc) r from t) where r <= 2
select k, any_value(s) x from t group by k
select k, first(m) x from t where k = 2 group by k
select collect_set(k) x from t
select (select median(v) from runs where b <=> (t.s < 'B')) x from t
select distinct -0d x from t
select distinct k, -sum(0d) x from t group by k
select explode(a) x, rank() over (order by id) r from t
select id from t where k not in (select k from e)
select id from t where nullif(0, 0) not in (select k from u where u.v < t.n)
select id, count(*) over (order by k range 1 preceding) x from t
select count(distinct *) c from u
select * from values named_struct('a', 1, 'b', 2)
select 1 user, user x
select extract(year from day) from t
select cast(cast(k as int) as string) from t
""")
REFUSED = cases("""
select nothing from t
select median(k) over (order by k rows between unbounded preceding and unbounded following) x from t
select k from t group by k having count(*) > 1 order by max(id)
select first(k) over (order by k) x from t group by cube(k)
select distinct k x from t order by t.k
select max(k) over () x from t group by rollup(k)
select count(k) over () x from t group by k order by min(s)
select 1 x from t group by cube(nullif(k, id)) order by nullif(k, id)
select id from t where null
select -id id from t order by row_number() over (order by id)
select k, rank() over (order by k) r from t group by k having r = 1
select k, rank() over (order by k) r from t group by cube(k) having k > 1 or nothing
select k + 1 k, rank() over (order by k) r from t group by k having k between 1 and 2
select * except (nothing) from u
select percentile(id, 2) x from t
select sum(id) over (order by k, id range 1 preceding) x from t
select k from t, u
select u.id from t, u
select t.id from (select id from t)
select id, count(*) from t
select id from t group by k
select k from u group by coalesce(k)
select * from (select s from u) group by string(s)
select if(k > 1, 1, 0) x from u group by case when k > 1 then 1 else 0 end
select typeof(k) x, count(*) c from u
select k from t group by 2
select * from u group by 1, 2, 3, 4
select count(*) from t group by 1
select k from t group by k having id > 1
select k from t group by k order by id
select distinct k from t order by id
select id from t order by 0
select id from t where count(*) > 1
select id from t where rank() over (order by id) = 1
select id from t where id
select id x from t where x = 1
select sum(sum(id)) x from t
select sum(id) filter (where id) x from t
select rank() over () x from t
select rank() x from t
select count(distinct k) over () x from t
select rank() over (order by id rows 1 preceding) x from t
select sum(id) over (order by s range 0 preceding) x from t
select sum(id) over w x from t window w as (), w as ()
select id + 1 x, sum(x) over () y from t
select upper(distinct s) x from t
select struct(distinct s) x from t
select explode(distinct a) from t
select x -> 1 y
select grouping(k) g from t group by k
select k from t union select k, s from u
select b from t union select k from u
select * from t join u using (id)
select * from t join u on t.k
select u.v from t semi join u on t.k = u.k
select (select k from u) x
select (select v from u where u.k = t.k) x from t
select (select k, s from e) x
select id from t where k in (select k, s from u)
select id from t where exists (select nothing from u where u.k = t.k)
with x as (select 1 a), x as (select 2 a) select * from x
select * from u x(a, b)
select * from u as left
select * from values (1), ('a')
select * from values (array(1)), (array('a'))
select * from values (1), (1, 2)
select id from t limit -1
select 128y x
select if(false, cast(a as int), 1) x from t
select 1 x from
""")
QUALIFIED = cases("""
select id from t qualify row_number() over (partition by k order by id) = 1
select id, rank() over (order by k) r from t where id > 1 qualify r < 4 and b
select k, count(*) c from t group by k qualify rank() over (order by k) < 4 and c > 1
select id, row_number() over (order by k desc) r from t qualify r = 1
select distinct k from t window w as (order by id) qualify lag(k) over w = k
""")


@pytest.mark.parametrize(
    "query", [*JOINS, *SETS, *COMMON_TABLES, *SUBQUERIES, *GROUPS, *WINDOWS, *NAMES, *LITERALS, *GENERATORS]
)
def test_a_query_gives_sparks_columns_and_rows(engines, query):
    engines.assert_answered(query)


@pytest.mark.parametrize("query", ORDERED)
def test_sorted_rows_come_in_sparks_order(engines, query):
    engines.assert_answered(query, in_order=True)


@pytest.mark.parametrize("query", UNSURE)
def test_an_answer_that_only_spark_knows_is_left_to_it(engines, query):
    engines.on_spark(query)
    engines.assert_left_to_spark(query)


@pytest.mark.parametrize("query", REFUSED)
def test_sail_does_not_answer_what_spark_refuses(engines, query):
    engines.assert_refused(query)


@pytest.mark.parametrize("query", QUALIFIED)
def test_qualify_runs_where_spark_has_it(engines, query):
    (engines.assert_refused if pyspark.__version__.startswith("4.1.") else engines.assert_answered)(query)
