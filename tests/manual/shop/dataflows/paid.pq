let Paid = Table.SelectRows(orders, each [status] = "paid") in Paid
