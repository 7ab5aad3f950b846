{# latest_by is why running an earlier day again does not undo a later one. #}
{{ config(materialized='incremental', unique_key='customer_id', latest_by='as_of') }}

with aged as (
    select
        *,
        {{ whole_years('born', 'as_of') }} as age,
        as_of - joined as tenure_days
    from {{ ref('clean_customers') }}
)

select
    *,
    case
        when age < 25 then 'under 25'
        when age < 40 then '25-39'
        when age < 60 then '40-59'
        when age >= 60 then '60 and over'
        else 'unknown'
    end as age_group,
    case
        when tenure_days < 90 then 'new'
        when spend >= 5000 then 'premium'
        when tenure_days >= 1095 then 'loyal'
        else 'regular'
    end as segment
from aged
