{{ config(materialized='ephemeral') }}

select
    trim(customer_id) as customer_id,
    trim(name) as name,
    lower(trim(email)) as email,
    nullif(regexp_replace(phone, '[^0-9+]', '', 'g'), '') as phone,
    born,
    joined,
    spend,
    cast('{{ var("day") }}' as date) as as_of
from {{ dataset('customer_file') }}
where trim(customer_id) <> '' and trim(email) <> '' and trim(name) <> ''
