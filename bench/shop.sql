-- A shop with :lines lines, four to an order, and ten orders to a customer.
create table customers (id int, name text, region int);
create table orders (id bigint, customer int, day date);
create table lines (id bigint, order_id bigint, product int, amount numeric(15,2), mark int);

insert into customers select i, 'Customer ' || i, i % 20 from generate_series(0, :lines / 40 - 1) i;
insert into orders select i, i * 7919 % (:lines / 40), date '2020-01-01' + (i * 8000 / :lines)::int from generate_series(0::bigint, :lines / 4 - 1) i;
insert into lines select i, i / 4, i * 31 % 5000, i % 100000 / 100.0, 0 from generate_series(0::bigint, :lines - 1) i;

alter table customers add primary key (id);
alter table orders add primary key (id);
alter table lines add primary key (id);

-- Sale number n, from 0, makes ten changes. One of its new lines has a mark, so the sum of the marks counts the sales.
create procedure sell(n bigint, size bigint default :lines) language plpgsql as $$
declare
  new_order bigint := size / 4 + n;
  scattered bigint := n * 7919 % (size / 2) * 2;
begin
  update lines set amount = amount + 1 where id in (new_order * 4 - 2, new_order * 4 - 43, new_order * 4 - 404, scattered);
  if n % 10 = 9 then
    update customers set region = (region + 1) % 20 where id = n * 7919 % (size / 40);
  else
    delete from lines where id = scattered + 1;
  end if;
  insert into orders values (new_order, new_order * 7919 % (size / 40), '2026-01-01');
  insert into lines select new_order * 4 + i, new_order, (n * 31 + i) % 5000, n % 1000 + i, i / 3 from generate_series(0, 3) i;
end $$;

vacuum analyze;
checkpoint;
