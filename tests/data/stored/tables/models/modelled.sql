{{ config(materialized='incremental', cursor='at_', unique_key='id') }}
select * from orders
