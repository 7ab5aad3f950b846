select 1 as order_id, 7 as customer_id, 'a' as customer, 'paid' as status, 9.5 as amount, date '2026-12-01' as ordered_on
