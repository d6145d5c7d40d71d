"""Reports as analysts write them stay on Sail, and give Spark's answer."""

import pytest

from tests.engines.sail.draws import ROUNDS, SEED
from tests.engines.sail.trade_tables import trade_tables
from tests.engines.sail.whole_queries import both_engines, cases

pytestmark = pytest.mark.slow

TRADE = cases("""
select flag, sum(quantity) q, sum(price * (1 - discount)) net, sum(price * (1 - discount) * (1 + tax)) gross,
  avg(quantity) aq, avg(price) ap, avg(discount) ad, count(*) n from line
  where shipped <= date '1996-06-01' - interval '90' day group by flag order by flag
select c_name, n_name, balance from customer, nation where c_nation = n_id and region = 'EUROPE'
  and balance = (select min(balance) from customer, nation n where c_nation = n.n_id and n.n_name = nation.n_name)
select l_order, sum(price * (1 - discount)) revenue, o_date from customer, orders, line
  where segment = 'BUILDING' and c_id = o_customer and l_order = o_id and o_date < '1995-03-15'
  and shipped > '1994-03-15' group by l_order, o_date order by revenue desc, o_date limit 10
select priority, count(*) n from orders where o_date >= date '1994-07-01'
  and o_date < date '1994-07-01' + interval 3 months
  and exists (select * from line where l_order = o_id and promised < shipped) group by priority
select n_name, sum(price * (1 - discount)) revenue from part, customer, orders, line, nation where c_id = o_customer
  and l_order = o_id and l_part = p_id and c_nation = n_id and region = 'EUROPE' group by n_name order by 2 desc
select sum(price * discount) revenue from line where discount between 0.06 - 0.01 and 0.06 + 0.01 and quantity < 24
select a, b, y, sum(volume) revenue from (select n1.n_name a, n2.n_name b, extract(year from shipped) y,
  price * (1 - discount) volume from line, orders, customer, nation n1, nation n2 where o_id = l_order
  and c_id = o_customer and supplier = n1.n_id and c_nation = n2.n_id and ((n1.n_name = 'FRANCE'
  and n2.n_name = 'PERU') or (n1.n_name = 'PERU' and n2.n_name = 'FRANCE'))) shipping group by a, b, y
select year(shipped) y, sum(case when brand = 'Brand#1' then price else 0 end) / sum(price) share
  from line join part on p_id = l_part group by year(shipped)
select brand, sum(price * (1 - discount) - cost * quantity) profit from part, line
  where p_id = l_part and kind like '%BRASS%' group by brand
select l_part, sum(price * quantity) worth from line group by l_part
  having sum(price * quantity) > (select sum(price * quantity) * 0.0001 from line) order by worth desc
select flag, sum(case when priority = '1-URGENT' or priority = '2-HIGH' then 1 else 0 end) high,
  sum(case when priority <> '1-URGENT' and priority <> '2-HIGH' then 1 else 0 end) low
  from orders, line where o_id = l_order and flag in ('A', 'R') and promised < shipped group by flag
select n, count(*) customers from (select c_id, count(o_id) from customer left outer join orders
  on c_id = o_customer and priority not like '%HI%H%' group by c_id) as counted (c_id, n) group by n
select 100.00 * sum(case when kind like 'PROMO%' then price * (1 - discount) else 0 end)
  / sum(price * (1 - discount)) promoted from line, part where l_part = p_id
with revenue (s, total) as (select supplier, sum(price * (1 - discount)) from line group by supplier)
  select s, total from revenue where total = (select max(total) from revenue)
select brand, size, count(distinct supplier) n from line, part where p_id = l_part and brand <> 'Brand#2'
  and size in (1, 3, 5, 7, 9, 14, 19) and supplier not in (select n_id from nation where region = 'EUROPE')
  group by brand, size
select sum(price) / 7.0 yearly from line, part where p_id = l_part and brand = 'Brand#3'
  and quantity < (select 0.2 * avg(quantity) from line where l_part = p_id)
select c_name, o_id, total, sum(quantity) from customer, orders, line
  where o_id in (select l_order from line group by l_order having sum(quantity) > 110) and c_id = o_customer
  and o_id = l_order group by c_name, o_id, total order by total desc, o_id limit 100
select sum(price) revenue from line, part where (p_id = l_part and brand = 'Brand#1' and quantity between 1 and 11)
  or (p_id = l_part and brand = 'Brand#2' and quantity >= 10 and quantity <= 10 + 10 and size between 1 and 10)
select n_name from nation where n_id in (select supplier from line l where l_part in (select p_id from part
  where kind like 'PROMO%') and quantity > (select 0.5 * max(quantity) from line where l_part = l.l_part))
select supplier, count(*) waits from line a, orders where o_id = a.l_order and status = 'F' and a.shipped > a.promised
  and exists (select * from line b where b.l_order = a.l_order and b.supplier <> a.supplier)
  and not exists (select * from line c where c.l_order = a.l_order and c.supplier <> a.supplier
  and c.shipped > c.promised) group by supplier
select code, count(*) n, sum(balance) total from (select substring(phone from 1 for 2) code, balance from customer
  where substring(phone, 1, 2) in ('10', '11', '12', '13', '14', '15')
  and balance > (select avg(balance) / 9 from customer where balance > 0.00)
  and not exists (select * from orders where o_customer = c_id)) rich group by code
with spent as (select o_customer c, status s, sum(total) t from orders group by 1, 2) select c_name, s
  from spent a, customer where a.t > (select avg(t) * 1.2 from spent b where a.s = b.s) and a.c = c_id
with yearly as (select o_customer c, year(o_date) y, sum(total) t from orders group by all)
  select a.c, round(b.t / a.t, 2) growth from yearly a, yearly b where a.c = b.c and a.y = 1994 and b.y = 1994 + 1
  and case when a.t > 0 then b.t / a.t else null end > 0.5
select channel, id, sum(sales) sales from (select 'order' channel, status id, total sales from orders
  union all select 'line', flag, price * quantity from line) x group by rollup (channel, id) order by channel, id
select case when (select count(*) from line where quantity between 1 and 20) > 50
  then (select avg(price) from line where quantity < 21) else (select avg(tax) from line) end bucket
  from nation where n_id = 1
select segment, count(*) n from customer c where exists (select * from visit where visitor = c.c_id)
  and (exists (select * from orders where o_customer = c.c_id and status = 'P')
  or exists (select * from nation where n_id = c.c_nation and region = 'ASIA')) group by segment
select brand, kind, sum(price) r, sum(price) * 100 / sum(sum(price)) over (partition by brand) ratio
  from line, part where l_part = p_id group by brand, kind
select sum(cost) / sum(price) margin, brand, kind, grouping(brand) + grouping(kind) level,
  rank() over (partition by grouping(brand) + grouping(kind), case when grouping(kind) = 0 then brand end
  order by sum(cost) / sum(price)) place from line, part where l_part = p_id group by rollup(brand, kind)
  order by level desc, case when level = 0 then brand end, place limit 100
select count(*) from (select distinct o_customer from orders where status = 'F'
  intersect select visitor from visit except select c_id from customer where balance < 0) loyal
with m as (select brand, month(shipped) mo, sum(price) s, avg(sum(price)) over (partition by brand) a,
  rank() over (partition by brand order by month(shipped)) r from line join part on l_part = p_id group by 1, 2)
  select m.brand, m.mo, p.s before, n.s after from m, m p, m n where m.brand = p.brand and m.brand = n.brand
  and m.r = p.r + 1 and m.r = n.r - 1 and abs(m.s - m.a) / m.a > 0.1
with a as (select o_date d, sum(sum(total)) over (order by o_date rows between unbounded preceding and current row) s
  from orders group by o_date), b as (select promised d, sum(price) s from line group by promised)
  select coalesce(a.d, b.d) d, max(a.s) over (order by coalesce(a.d, b.d)) running, b.s
  from a full outer join b on a.d = b.d
select supplier, stddev_samp(quantity) / avg(quantity) spread from line group by supplier having count(*) > 1
select * from (select avg(price) a, count(distinct price) b from line where quantity < 5) x,
  (select avg(price) c, count(distinct l_part) d from line where quantity > 45) y
select cast(am as decimal(15, 4)) / cast(pm as decimal(15, 4)) ratio
  from (select count(*) am from visit where hour(seen) < 12) a, (select count(*) pm from visit where hour(seen) > 11) p
select sum(if(c is not null and v is null, 1, 0)) bought, sum(if(c is null and v is not null, 1, 0)) looked
  from (select distinct o_customer c from orders) full join (select visitor v from visit group by 1) on c = v
select o_id from orders where status = 'P' or o_id in (select l_order from line where quantity = 7)
""")
EVERYDAY = cases("""
select * from (select *, row_number() over (partition by o_customer order by o_date desc, o_id desc) rn from orders)
  where rn = 1
with twice as (select * from orders union all select * from orders where status = 'P'),
  numbered as (select *, row_number() over (partition by o_id order by o_date desc) rn from twice)
  select * except (rn) from numbered where rn = 1
select * from (select l_part, supplier, dense_rank() over (partition by l_part order by sum(quantity) desc) r
  from line group by l_part, supplier) where r <= 3
select o_id, datediff(o_date, lag(o_date) over w) gap, total - lead(total, 1, 0) over w change from orders
  window w as (partition by o_customer order by o_date, o_id)
with marked as (select *, if(cast(seen as long) - cast(lag(seen) over (partition by visitor order by seen) as long)
  < 18000, 0, 1) starts from visit), sessions as (select *, sum(starts) over (partition by visitor order by seen) s
  from marked) select visitor, s, min(seen) began, count(*) pages, sum(seconds) took from sessions group by 1, 2
select visitor, min(d) first_day, count(*) streak from (select *, date_sub(d, row_number() over (partition by visitor
  order by d)) island from (select distinct visitor, to_date(seen) d from visit)) group by visitor, island
select v_id, avg(seconds) over (order by seen rows between 6 preceding and current row) smooth from visit
select o_id, sum(total) over (partition by status order by o_date range between 29 preceding and current row) s
  from orders
select v_id, count(*) over (partition by page order by seen range between interval 1 hour preceding and current row) n
  from visit
select o_id, max(total) over (order by o_date range between interval 7 days preceding and interval 1 day following) m
  from orders
select v_id, last(seconds, true) over (partition by visitor order by seen) filled,
  first_value(page) over (partition by visitor order by seen) landing from visit
select v_id, last_value(page) over (partition by visitor order by seen
  rows between unbounded preceding and unbounded following) exit from visit
select visitor, min_by(page, seen) landing, max_by(page, seen) exit, count(distinct page) pages from visit group by 1
select page, median(seconds) m, percentile(seconds, 0.95) p, stddev(seconds) s, variance(seconds) v from visit
  group by page
select o_customer, percentile_approx(total, 0.5) m, array_join(sort_array(collect_set(status)), ',') s from orders
  where o_customer is not null group by o_customer
select c_id, first(c_name) name, any_value(segment) segment, sum(total) total from customer
  left join orders on c_id = o_customer group by c_id having total > 1000
select c_id, ntile(4) over (order by balance desc, c_id) q, percent_rank() over (order by balance) p,
  balance / sum(balance) over () share from customer
select count(distinct visitor) seen, count(distinct case when page = 'cart' then visitor end) carts,
  count(distinct visitor) filter (where page = 'pay') / count(distinct visitor) rate from visit
select tag, count(*) n, round(avg(seconds), 2) s from visit lateral view explode(tags) x as tag group by tag
select date_trunc('month', o_date) m, count(*) n, count(*) - lag(count(*)) over (order by date_trunc('month', o_date)) d
  from orders group by date_trunc('month', o_date)
select case when total < 100 then 'small' when total < 20000 then 'usual' else 'large' end band, count(*) n
  from orders group by band having n > 1 order by n desc
select a.l_part x, b.l_part y, count(*) n from line a join line b on a.l_order = b.l_order and a.l_part < b.l_part
  group by 1, 2 order by n desc, x, y limit 5
select o_id, band from orders left join (values (0, 100, 'a'), (100, 10000.5, 'b')) bands(low, high, band)
  on total >= low and total < high
select c_name, (select max(o_date) from orders where o_customer = c_id) latest,
  (select count(*) from visit where visitor = c_id and page = 'pay') payments from customer
select c_id from customer where c_id not in (select o_customer from orders)
select c_id from customer left join orders on c_id = o_customer where o_id is null
select * from orders where (o_customer, o_date) in (select o_customer, max(o_date) from orders group by o_customer)
select o_customer, status from orders except all select visitor, 'F' from visit
select coalesce(segment, 'all') segment, coalesce(status, 'all') status, avg(total) a, count(*) n
  from orders join customer on c_id = o_customer group by cube(segment, status)
select max(l_order) a, min(shipped) b, max(price) c, count(tax) d, count(*) e, min(flag) f from line
select min(total) a, max(o_id) b from orders where status = 'P'
select * from line order by shipped desc nulls first, price desc, l_order limit 7 offset 3
select o_id, c_name from orders left join customer on c_id = o_customer order by c_name nulls last, o_id desc limit 9
select o_id, (select count(*) from nation where n_id <= o_customer) n from orders
select v_id, lag(seconds) ignore nulls over (partition by visitor order by seen) before from visit
""")


@pytest.fixture(scope="module")
def engines(spark, tmp_path_factory):
    tables = trade_tables(240 * ROUNDS, 1 + SEED)
    with both_engines(spark, tmp_path_factory.mktemp("trade"), tables) as both:
        yield both


@pytest.mark.parametrize("query", [*TRADE, *EVERYDAY], ids=lambda query: query[:60])
def test_a_report(engines, query):
    engines.assert_answered(query, digits=12)
