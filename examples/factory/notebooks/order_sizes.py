# Databricks notebook source
# MAGIC %md
# MAGIC Counts the orders of at least a given size, and hands the count back to the pipeline.

# COMMAND ----------

import json

from databricks.sdk.runtime import dbutils, display, spark

dbutils.widgets.text("least", "0")
orders = spark.range(1, 101).selectExpr("id", "id * 7 % 50 AS total")
orders.createOrReplaceTempView("orders")

# COMMAND ----------

# MAGIC %sql
# MAGIC CREATE OR REPLACE TEMPORARY VIEW large AS SELECT * FROM orders WHERE total >= ${least}

# COMMAND ----------

display(large := spark.table("large"))
dbutils.notebook.exit(json.dumps({"orders": large.count()}))
