"""Totals the units in each warehouse. Takes a CSV file to read, and a folder to write."""

import sys

from cleaning import warehouse_name
from pyspark.sql import SparkSession, functions

source, destination = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
stock = spark.read.csv(source, header=True, schema="warehouse string, product_id int, units int")
totals = stock.groupBy(warehouse_name()).agg(functions.sum("units").alias("units")).cache()
totals.write.parquet(destination, mode="overwrite")
print(totals.count(), "warehouses")
