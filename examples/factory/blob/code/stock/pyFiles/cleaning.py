from pyspark.sql import functions


def warehouse_name():
    return functions.trim("warehouse").alias("warehouse")
