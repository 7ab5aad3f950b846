select * from orders where id > 2
