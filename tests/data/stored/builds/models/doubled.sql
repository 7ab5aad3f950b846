{{ config(materialized='table') }}
select rate * 2 as rate from {{ ref('rates') }}
