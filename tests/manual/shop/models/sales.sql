{{ config(materialized='table') }}
select * from {{ dataset('sales') }}
