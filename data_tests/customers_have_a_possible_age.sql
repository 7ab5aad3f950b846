select customer_id, born from {{ ref('customers') }} where age not between 0 and 120
